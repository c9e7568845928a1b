//! The builder, and passes of the user's own.

use crate::{call, cir, new_jit};
use xlower::build;
use xlower::ir::{Convention, IntCond, Level, Likelihood, Module, Opcode, Signature, Type};
use xlower::{Pipeline, Verified};

/// Adds up `square(i)` below a limit, by variables in a loop around a call.
fn sum_of_squares(level: Level, convention: Convention) -> Verified {
    let (mut module, signature) =
        (Module::new(level), Signature::new(convention, &[Type::I64], &[Type::I64]));
    let square = build::declare(&mut module, "square", &signature);
    build::define(&mut module, "sum", &signature, |build| {
        let (i, sum) = (build.variable("i", Type::I64), build.variable("sum", Type::I64));
        let [done, body, test, unused] = [(); 4].map(|()| build.new_block());
        build.jump(test, &[]);
        build.move_to_end(unused);
        let unseen = build.read(sum);
        build.return_values(&[unseen]);
        build.move_to_end(test);
        let (counter, limit) = (build.read(i), build.param(0));
        let has_more = build.icmp(IntCond::Slt, counter, limit);
        build.branch(has_more, body, done, Likelihood::Unknown);
        build.move_to_end(body);
        let (term, before) = (build.call(square, &[counter])[0], build.read(sum));
        let (after, next) =
            (build.binary(Opcode::Add, before, term), build.binary_with(Opcode::Add, counter, 1));
        build.write(sum, after);
        build.write(i, next);
        build.jump(test, &[]);
        build.move_to_end(done);
        let total = build.read(sum);
        build.return_values(&[total]);
    });
    build::define(&mut module, "square", &signature, |build| {
        let x = build.param(0);
        let product = build.binary(Opcode::Mul, x, x);
        build.return_values(&[product]);
    });
    xlower::verify(module).unwrap()
}

#[test]
fn one_front_end_builds_every_level_and_convention() {
    for &level in Level::ALL {
        for convention in [Convention::C, Convention::Cbx] {
            let (module, jit) = (sum_of_squares(level, convention), new_jit());
            let reread = xlower::read(&xlower::Source::new("printed", xlower::print(&module))).unwrap();
            assert_eq!(reread.level, level);
            jit.add(module).unwrap();
            assert_eq!(call(&jit, "sum", 10i64), Ok(285i64));
        }
    }
}

#[test]
fn a_closure_gets_its_captures_and_itself() {
    let (mut module, signature) =
        (Module::new(Level::Cir), Signature::new(Convention::Cbx, &[Type::I64], &[Type::I64]));
    build::define(&mut module, "round_down", &signature, |build| {
        let step = build.constant(Type::I64, 7);
        let closure = build.closure(&signature, &[step], |build| {
            let [x, step, itself] = [0, 1, 2].map(|index| build.param(index));
            let ([done, again], is_less) =
                ([(); 2].map(|()| build.new_block()), build.icmp(IntCond::Slt, x, step));
            build.branch(is_less, done, again, Likelihood::Unknown);
            build.move_to_end(again);
            let less = build.binary(Opcode::Sub, x, step);
            build.on_first(Opcode::TailApply, &[itself, less]);
            build.move_to_end(done);
            build.return_values(&[x]);
        });
        let rest = build.on_first(Opcode::Apply, &[closure, build.param(0)]);
        build.return_values(&rest);
    });
    let jit = new_jit();
    jit.add(xlower::verify(module).unwrap()).unwrap();
    assert_eq!(call(&jit, "round_down", 100i64), Ok(2i64));
}

#[test]
fn an_error_names_its_function() {
    let (mut module, signature) = (Module::new(Level::Lir), Signature::new(Convention::C, &[Type::F64], &[]));
    build::define(&mut module, "right", &signature, |build| build.return_values(&[]));
    build::define(&mut module, "wrong", &signature, |build| build.return_values(&[build.param(0)]));
    build::define(&mut module, "later", &signature, |build| build.return_values(&[]));
    assert!(xlower::verify(module).unwrap_err().to_string().starts_with("error in `@wrong`: "));
}

#[test]
fn a_pass_that_breaks_the_module_is_named() {
    let drop_ends = |module: &mut Module| {
        module.edit_functions(|function, _| function.erase_inst(function.terminator(function.entry())))
    };
    let error =
        Pipeline::default().then_run("drop-ends", drop_ends).run(cir("fun @f() { return }")).unwrap_err();
    assert!(error.to_string().starts_with("after the pass `drop-ends`, error in `@f`: "), "{error}");
}

#[test]
#[should_panic(expected = "the variable is another function's")]
fn a_closure_cannot_use_an_outer_variable() {
    let signature = Signature::new(Convention::Cbx, &[], &[]);
    build::define(&mut Module::new(Level::Cir), "f", &signature, |build| {
        let outer = build.variable("outer", Type::I64);
        build.closure(&signature, &[], |inner| _ = inner.read(outer));
    });
}

#[test]
#[should_panic(expected = "the block has ended")]
fn a_variable_is_not_written_after_a_jump() {
    build::define(
        &mut Module::new(Level::Bir),
        "f",
        &Signature::new(Convention::Cbx, &[Type::I64], &[]),
        |build| {
            let (late, value) = (build.variable("late", Type::I64), build.param(0));
            build.return_values(&[]);
            build.write(late, value);
        },
    );
}

#[test]
fn data_globals_and_traps_can_be_built() {
    use xlower::ir::{Address, Attr, Data, InstData, Layouts, Literal, Opcode, TrapCause};
    let (mut module, jit) = (Module::new(Level::Bir), crate::new_jit());
    let count = build::define_data(
        &mut module,
        "count",
        Data { layout: Layouts::scalar(Type::I64), init: Literal::Zero },
    );
    let held = Attr::Symbol(build::define_global(&mut module, "held"));
    build::define(
        &mut module,
        "swap",
        &Signature::new(Convention::Cbx, &[Type::I64], &[Type::I64]),
        |build| {
            let (place, new) = (Address::new(build.address(count), 0), build.param(0));
            let (old, null) = (build.load(Type::I64, place), build.constant(Type::Ref, 0));
            build.store(place, new);
            build.operation(InstData::untyped(Opcode::SetGlobal).with(held), &[null]);
            build.return_values(&[old]);
        },
    );
    build::define(&mut module, "fail", &Signature::new(Convention::Cbx, &[], &[]), |build| {
        build.trap(TrapCause::Overflow)
    });
    jit.add(xlower::verify(module).unwrap()).unwrap();
    assert_eq!([crate::call(&jit, "swap", 7i64), crate::call(&jit, "swap", 8i64)], [Ok(0i64), Ok(7)]);
    assert_eq!(crate::call::<()>(&jit, "fail", ()), crate::failure("trap: integer overflow"));
}
