//! Redefining functions, and freeing modules.

use crate::{at_each_level, call, cir, failure, new_jit};
use xlower::jit::{Jit, JitOptions};

fn version(number: i64) -> xlower::Verified {
    cir(&format!(
        r#"extern tag !pause() -> ()
        extern fun "c" @during(ptr)
        export fun @work(%jit: ptr) -> i64 {{
          ccall @during(%jit)
          control !pause()
          return {number}
        }}"#
    ))
}

#[test]
fn frames_and_continuations_finish_in_the_old_code() {
    extern "C" fn during(jit: Option<&Jit>) {
        jit.inspect(|jit| _ = jit.redefine(version(2)).unwrap());
    }
    at_each_level(|jit| {
        jit.bind("during", during as *const ()).unwrap();
        jit.add(cir("export tag !pause() -> ()")).unwrap();
        jit.add(version(1)).unwrap();
        jit.add(cir("
            extern tag !pause() -> ()
            extern fun @work(ptr) -> i64
            global @paused
            export fun @run(%jit: ptr) -> i64 { prompt -> i64 { call @work(%jit) } handle !pause(%k) { resume %k() } }
            export fun @begin() {
              prompt -> i64 { call @work(null) } handle !pause(%k) {
                set_global @paused, %k
                return 0
              }
            }
            export fun @finish() -> i64 {
              collect
              %paused = get_global @paused
              %k = cast cont() -> i64 %paused
              resume %k()
            }")).unwrap();
        let (entry, none) = (jit.address("work").unwrap(), std::ptr::null::<Jit>());
        assert_eq!(call(&jit, "run", &raw const jit), Ok(1i64));
        assert_eq!(call(&jit, "begin", ()), Ok(()));
        jit.redefine(version(3)).unwrap();
        assert_eq!([call(&jit, "run", none), call(&jit, "finish", ())], [Ok(3i64), Ok(2)]);
        assert_eq!(jit.address("work").unwrap(), entry);
    });
}

#[test]
fn a_caller_in_the_same_module_sees_the_new_code() {
    at_each_level(|jit| {
        jit.add(cir("export fun @f() -> i64 { return 1 }\nexport fun @g() -> i64 { call @f() }")).unwrap();
        jit.redefine(cir("export fun @f() -> i64 { return 2 }")).unwrap();
        assert_eq!(call(&jit, "g", ()), Ok(2i64));
        let error = jit.redefine(cir("export fun @f() {}")).unwrap_err();
        assert_eq!(error.to_string(), "`@f` was defined with another signature");
    });
}

#[test]
fn what_may_have_been_inlined_cannot_be_redefined() {
    let jit = Jit::new(JitOptions { redefinable: false, ..JitOptions::default() }).unwrap();
    jit.add(cir("export fun @f() {}")).unwrap();
    assert_eq!(jit.redefine(cir("export fun @f() {}")).unwrap_err().to_string(), "`@f` cannot be redefined");
}

#[test]
fn removing_keeps_what_others_refer_to() {
    let jit = new_jit();
    let first = jit.add(cir("export data @d = i64 7\nexport fun @f() -> i64 { return 1 }")).unwrap();
    jit.add(cir("
        extern data @d
        extern fun @f() -> i64
        export fun @calls() -> i64 { call @f() }
        export fun @reads() -> i64 {
          %d = address @d
          %value = load i64 [%d]
          return %value
        }"))
        .unwrap();
    // SAFETY: nothing is running.
    unsafe {
        jit.remove(first).unwrap();
        assert_eq!(jit.remove(first).unwrap_err().to_string(), "the module has been removed");
    }
    assert_eq!(call::<i64>(&jit, "calls", ()), failure("no module or library defines `@f`"));
    jit.add(cir("export data @d = i64 8\nexport fun @f() -> i64 { return 2 }")).unwrap();
    assert_eq!([call(&jit, "calls", ()), call(&jit, "reads", ())], [Ok(2i64), Ok(7)]);
}

/// A dead old object leads to a dead continuation, whose frames the collector would read in freed code.
#[test]
fn garbage_may_outlive_its_code() {
    let jit = new_jit();
    jit.add(cir(
        "export fun @churn() {\n %a = make_array [i64] 1000, 0\n ccall @seen()\n}\nfun \"c\" @seen() {}",
    ))
    .unwrap();
    let module = jit
        .add(cir("
        type $cell(mut held: ref)
        tag !leave() -> ()
        export fun @litter() {
          %cell = construct $cell(null)
          collect
          prompt { control !leave() } handle !leave(%k) { set_field $cell %cell, held, %k }
        }"))
        .unwrap();
    assert_eq!(call(&jit, "litter", ()), Ok(()));
    // SAFETY: nothing that can be reached refers to it.
    unsafe { jit.remove(module) }.unwrap();
    assert!((0..1000).all(|_| call(&jit, "churn", ()) == Ok(())));
}

#[test]
fn freed_memory_is_used_again_and_starts_zeroed() {
    let (jit, mut places) = (new_jit(), std::collections::HashSet::new());
    let module = cir("
        data @count = [5000 x i64] zero
        thread_local data @own = i64 5
        export fun @f() -> i64 {
          %count = address @count
          %own = address @own
          %a = load i64 [%count + 39992]
          %b = load i64 [%own]
          store i64 [%count + 39992], 1
          store i64 [%own], 1
          %sum = add i64 %a, %b
          return %sum
        }");
    for _ in 0..300 {
        let id = jit.add(module.clone()).unwrap();
        assert_eq!(call(&jit, "f", ()), Ok(5i64));
        places.insert((jit.address("f").unwrap().addr(), jit.code("f").unwrap().unwrap().addr()));
        // SAFETY: nothing is running.
        unsafe { jit.remove(id) }.unwrap();
    }
    assert!(places.len() <= 2, "{places:x?}");
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(" rwx"), "{maps}");
}

/// There are about a thousand keys for thread-local data, and a context takes 3 GiB of addresses.
#[test]
fn a_dropped_jit_leaves_nothing_behind() {
    let module = cir("export fun \"c\" @f() {}");
    for _ in 0..1500 {
        new_jit().add(module.clone()).unwrap();
    }
}
