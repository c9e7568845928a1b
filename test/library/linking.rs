//! How modules find each other and the host, wherever they are.

use crate::{at_each_level, call, cir, failure, new_jit};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use xlower::ir::{Convention, Signature, Type};
use xlower::jit::{Jit, JitOptions};

#[test]
fn modules_share_functions_data_tags_and_globals() {
    at_each_level(|jit| {
        jit.add(cir("
            export data @count = i64 40
            export tag !ask() -> i64
            export global @kept
            export fun @sender() -> i64 {
              %box = make_tagged 0(1)
              set_global @kept, %box
              control !ask()
            }"))
            .unwrap();
        jit.add(cir("
            extern data @count
            extern tag !ask() -> i64
            extern global @kept
            extern fun @sender() -> i64
            export fun @run() -> i64 {
              prompt -> i64 { call @sender() } handle !ask(%k) {
                collect
                %place = address @count
                %count = load i64 [%place]
                %rest = resume %k(%count)
                %box = get_global @kept
                %one = get_field i64 %box, 0
                %sum = add i64 %rest, %one
                return %sum
              }
            }"))
            .unwrap();
        assert_eq!(call(&jit, "run", ()), Ok(41i64));
        // SAFETY: it is an `i64`.
        assert_eq!(unsafe { *jit.address("count").unwrap().cast::<i64>() }, 40);
    });
}

#[test]
fn names_are_checked_and_an_error_changes_nothing() {
    let jit = new_jit();
    let refusal = |text| jit.add(cir(text)).unwrap_err().to_string();
    jit.add(cir("export fun @f(%x: i64) -> i64 { return %x }\nexport data @d = i64 1")).unwrap();
    assert_eq!(
        refusal("export fun @g() {}\nexport fun @f(%x: i64) -> i64 { return 0 }"),
        "`@f` is defined already"
    );
    assert_eq!(
        refusal("extern fun @f()\nexport fun @g() { call @f() }"),
        "`@f` was defined with another signature"
    );
    assert_eq!(
        refusal("extern fun @d()\nexport fun @g() { call @d() }"),
        "`@d` was defined as another kind of thing"
    );
    assert_eq!(
        refusal("extern fun @none()\nexport fun @g() { call @none() }"),
        "no module or library defines `@none`"
    );
    assert_eq!(call::<()>(&jit, "g", ()), failure("no module or library defines `@g`"));
    assert_eq!(call::<f64>(&jit, "f", 1i64), failure("`@f` was defined with another signature"));
    jit.add(cir("weak fun @f(%x: i64) -> i64 { return 0 }\nexport fun @g() -> i64 { call @f(5) }")).unwrap();
    assert_eq!(call(&jit, "g", ()), Ok(5i64));
}

#[test]
fn every_kind_of_value_goes_both_ways() {
    let jit = new_jit();
    jit.add(cir("
        export fun @reverse(%a: i1, %b: i8, %c: f32, %d: ptr, %e: f64, %f: i32) -> (i32, f64, ptr, f32, i8, i1) {
          return %f, %e, %d, %c, %b, %a
        }")).unwrap();
    let pointer = &raw const jit;
    assert_eq!(
        call(&jit, "reverse", (true, -2i8, 0.5f32, pointer, -1.5, 7u32)),
        Ok((7u32, -1.5, pointer, 0.5f32, -2i8, true))
    );
}

/// Each filler takes most of the addresses that its code can reach, so the next module is in another mapping.
#[test]
fn calls_tail_calls_and_addresses_reach_beyond_4_gib() {
    static FAR: AtomicI64 = AtomicI64::new(1000);
    let jit = new_jit();
    jit.bind("far", FAR.as_ptr().cast()).unwrap();
    jit.add(cir("
        export data @huge = [6000000000 x i8] zero
        export fun @first(%x: i64) -> i64 {
          %huge = address @huge
          store i64 [%huge + 700000000*8], %x
          return %x
        }
        export fun \"c\" @first_c() -> i64 { return 20 }"))
        .unwrap();
    let fill = |index| format!("export data @filler{index} section \".bss.filler\" = [1900000000 x i8] zero");
    (0..3).for_each(|index| _ = jit.add(cir(&fill(index))).unwrap());
    jit.add(cir(&(fill(3)
        + "
        extern data @huge
        extern data @far
        extern fun @first(i64) -> i64
        extern fun \"c\" @first_c() -> i64
        export fun @last() -> i64 {
          call @first(300)
          %huge = address @huge
          %stored = load i64 [%huge + 700000000*8]
          %far = address @far
          %host = load i64 [%far]
          %from_c = ccall @first_c()
          %some = add i64 %stored, %host
          %all = add i64 %some, %from_c
          tail_call @first(%all)
        }")))
        .unwrap();
    let code = |name| jit.code(name).unwrap().unwrap().addr();
    assert!(code("first").abs_diff(code("last")) > 4 << 30);
    assert_eq!(call(&jit, "last", ()), Ok(1320i64));
}

#[test]
fn each_thread_has_its_own_variables_and_heap() {
    let jit = new_jit();
    jit.add(cir("export thread_local data @count align 64 = i64 10")).unwrap();
    jit.add_lazily(cir("
        extern thread_local data @count
        export fun @next() -> (i64, ptr) {
          %place = address @count
          %old = load i64 [%place]
          %new = add i64 %old, 1
          store i64 [%place], %new
          %array = make_array [i64] 100, %new
          collect
          %seen = array_get %array, 99
          return %seen, %place
        }"))
        .unwrap();
    let count = || {
        for expected in 11..20 {
            let (count, place): (i64, *const u8) = call(&jit, "next", ()).unwrap();
            assert_eq!((count, place.addr() % 64), (expected, 0));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(count)));
    count();
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_lazy_function_is_compiled_at_its_first_call() {
    let log = Log::default();
    let jit =
        Jit::new(JitOptions { perf_map: Some(Box::new(log.clone())), ..JitOptions::default() }).unwrap();
    let compiled =
        |name: &str| String::from_utf8_lossy(&log.0.lock().unwrap()).matches(&format!(" {name}\n")).count();
    jit.add_lazily(cir("
        extern fun @later() -> f64
        fun @rare(%x: f64, %y: f64) -> f64 {
          %z = call @later()
          %sum = fadd f64 %x, %z
          %difference = fsub f64 %sum, %y
          return %difference
        }
        export fun @pick(%is_rare: i1) -> f64 {
          if %is_rare { call @rare(8.0, 2.0) } else { return 1.0 }
        }"))
        .unwrap();
    assert_eq!(compiled("pick"), 0);
    assert_eq!(call(&jit, "pick", false), Ok(1.0));
    assert_eq!((compiled("pick"), compiled("rare")), (1, 0));
    assert_eq!(call::<f64>(&jit, "pick", true), failure("no module or library defines `@later`"));
    jit.add(cir("export fun @later() -> f64 { return 0.5 }")).unwrap();
    assert_eq!([call(&jit, "pick", true), call(&jit, "pick", true)], [Ok(6.5), Ok(6.5)]);
    assert_eq!((compiled("pick"), compiled("rare")), (1, 1));
}

#[test]
fn a_function_on_demand_is_made_until_that_works() {
    let (jit, tries) = (new_jit(), Arc::new(AtomicUsize::new(0)));
    let generate = {
        let tries = tries.clone();
        move || match tries.fetch_add(1, SeqCst) {
            0 => Err("not yet".into()),
            _ => Ok(cir("export fun @f(%x: i64) -> i64 { return %x }")),
        }
    };
    let module = jit
        .define_on_demand("f", &Signature::new(Convention::Cbx, &[Type::I64], &[Type::I64]), generate)
        .unwrap();
    jit.add(cir("extern fun @f(i64) -> i64\nexport fun @g() -> i64 { call @f(3) }")).unwrap();
    assert_eq!(call::<i64>(&jit, "g", ()), failure("there is no code for `@f`: not yet"));
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| assert_eq!(call(&jit, "g", ()), Ok(3i64))))
    });
    assert_eq!(tries.load(SeqCst), 2);
    // SAFETY: nothing is running.
    unsafe { jit.remove(module) }.unwrap();
    assert_eq!(call::<i64>(&jit, "g", ()), failure("no module or library defines `@f`"));
}

#[test]
fn constructors_run_when_asked() {
    let jit = new_jit();
    let module = jit
        .add(cir(r#"
        data @state = i64 0
        fun "c" @prepare() {
          %state = address @state
          store i64 [%state], 9
        }
        data @list section ".init_array" = ptr @prepare
        export fun @read() -> i64 {
          %state = address @state
          %value = load i64 [%state]
          return %value
        }"#))
        .unwrap();
    assert_eq!(call(&jit, "read", ()), Ok(0i64));
    // SAFETY: it does nothing undefined.
    unsafe { jit.run_constructors(module) }.unwrap();
    assert_eq!(call(&jit, "read", ()), Ok(9i64));
}

#[test]
fn a_backtrace_passes_through_compiled_code() {
    extern "C" fn sees_the_test() -> bool {
        std::backtrace::Backtrace::force_capture().to_string().contains("run_test")
    }
    let jit = new_jit();
    jit.bind("look", sees_the_test as *const ()).unwrap();
    jit.add(cir(r#"
        extern fun "c" @look() -> i1
        export fun @inner() -> i1 {
          %seen = ccall @look()
          return %seen
        }
        export fun "c" @outer() -> i1 { call @inner() }"#))
        .unwrap();
    assert_eq!(call(&jit, "outer", ()), Ok(true));
}

#[test]
fn a_declaration_of_another_kind_or_size_is_refused() {
    extern "C" fn host() {}
    let jit = crate::new_jit();
    jit.bind("host", host as *const ()).unwrap();
    jit.add(cir("common data @small = i64 zero\nexport tag !t(i64) -> i64")).unwrap();
    let cases = [
        ("common data @small = [8 x i64] zero", "was defined with a smaller size or alignment"),
        ("extern fun @host()\nexport fun @f() { call @host() }", "belongs to C"),
        ("extern fun @abort()\nexport fun @f() { call @abort() }", "belongs to C"),
        ("extern tag !t() -> ()\nexport fun @f() { control !t() }", "was defined with another signature"),
        ("extern global @small\nexport fun @f() { set_global @small, 1 }", "another kind of thing"),
    ];
    for (text, problem) in cases {
        let error = jit.add(cir(text)).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
