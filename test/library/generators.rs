//! Functions that are defined on demand, by a host that makes mistakes.

use crate::{call, cir, failure, new_jit};
use std::sync::{Arc, Weak};
use xlower::ir::{Convention, Signature, Type};
use xlower::jit::Jit;

fn giving_a_number() -> Signature {
    Signature::new(Convention::Cbx, &[], &[Type::I64])
}

#[test]
fn a_generator_that_panics_or_gives_another_name_is_tried_again() {
    let (jit, mut names) = (new_jit(), [None, Some("typo"), Some("f")].into_iter());
    let generate =
        move || Ok(cir(&format!("export fun @{}() -> i64 {{ return 1 }}", names.next().flatten().unwrap())));
    jit.define_on_demand("f", &giving_a_number(), generate).unwrap();
    assert_eq!(call::<i64>(&jit, "f", ()), failure("there is no code for `@f`: its generator has panicked"));
    let other_name = "there is no code for `@f`: the module that was generated does not export it";
    assert_eq!(call::<i64>(&jit, "f", ()), failure(other_name));
    assert!(jit.address("typo").is_err());
    assert_eq!(call(&jit, "f", ()), Ok(1i64));
}

#[test]
fn one_module_may_supply_several_functions() {
    let (jit, text) =
        (new_jit(), "export fun @f() -> i64 { call @g() }\nexport fun @g() -> i64 { return 2 }");
    jit.define_on_demand("f", &giving_a_number(), move || Ok(cir(text))).unwrap();
    jit.define_on_demand("g", &giving_a_number(), || Err("not needed".into())).unwrap();
    assert_eq!([call(&jit, "f", ()), call(&jit, "g", ())], [Ok(2i64), Ok(2)]);
}

#[test]
fn a_generator_can_neither_run_nor_remove_code() {
    let jit = Arc::new(new_jit());
    let (idle, own) = (jit.add(cir("export fun @idle() {}")).unwrap(), Arc::downgrade(&jit));
    let generate = move || {
        let (jit, refusal) = (own.upgrade().unwrap(), "a generator cannot run code, or remove any");
        assert_eq!(call::<()>(&jit, "idle", ()), failure(refusal));
        // SAFETY: nothing uses the module.
        assert_eq!(unsafe { jit.remove(idle) }.unwrap_err().to_string(), refusal);
        Ok(cir("export fun @f() -> i64 { return 3 }"))
    };
    jit.define_on_demand("f", &giving_a_number(), generate).unwrap();
    assert_eq!(call(&jit, "f", ()), Ok(3i64));
    assert_eq!(call(&jit, "idle", ()), Ok(()));
}

#[test]
fn a_generator_may_use_the_jit_as_it_is_dropped() {
    struct Farewell(Weak<Jit>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.upgrade().unwrap().add(cir("export fun @after() -> i64 { return 5 }")).unwrap();
        }
    }
    let jit = Arc::new(new_jit());
    let farewell = Farewell(Arc::downgrade(&jit));
    let generate = move || Ok((&farewell, cir("export fun @f() -> i64 { return 4 }")).1);
    jit.define_on_demand("f", &giving_a_number(), generate).unwrap();
    assert_eq!([call(&jit, "f", ()), call(&jit, "after", ())], [Ok(4i64), Ok(5)]);
}
