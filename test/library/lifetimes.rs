//! What goes, and what stays, when a module, a thread or a JIT does.

use crate::{call, cir, failure, new_jit};
use std::sync::{Arc, mpsc};
use xlower::jit::Jit;

fn remove(jit: &Jit, module: xlower::jit::ModuleId) {
    // SAFETY: each test has let go of the module.
    unsafe { jit.remove(module) }.unwrap();
}

#[test]
fn the_globals_of_a_removed_module_are_no_roots() {
    let jit = new_jit();
    jit.add(cir("export fun @tidy() { collect }")).unwrap();
    let module = jit.add(cir("
        tag !pause() -> ()
        global @paused
        export fun @begin() { prompt -> () { control !pause() } handle !pause(%k) { set_global @paused, %k } }"));
    assert_eq!(call(&jit, "begin", ()), Ok(()));
    remove(&jit, module.unwrap());
    assert_eq!(call(&jit, "tidy", ()), Ok(()));
}

#[test]
fn the_numbers_of_globals_are_used_again_and_start_out_null() {
    let (jit, names) = (new_jit(), || 0..1000);
    let globals: String = names().map(|name| format!("global @g{name}\n")).collect();
    let sets: String = names().map(|name| format!("set_global @g{name}, 1\n")).collect();
    let module = cir(&format!(
        "{globals} export fun @fill() -> i1 {{
           %before = get_global @g7
           {sets} %was_null = icmp eq ref %before, null
           return %was_null
         }}"
    ));
    for _ in 0..70 {
        let id = jit.add(module.clone()).unwrap();
        assert_eq!(call(&jit, "fill", ()), Ok(true));
        remove(&jit, id);
    }
}

#[test]
fn an_address_outlasts_its_function() {
    let (jit, returning) =
        (new_jit(), |name, value| cir(&format!(r#"export fun "c" @{name}() -> i64 {{ return {value} }}"#)));
    jit.add(cir(r#"export fun "c" @through(%f: ptr) -> i64 {
 %r = ccall %f() : () -> i64
 return %r }"#))
        .unwrap();
    let first = jit.add(returning("f", 1)).unwrap();
    let address = jit.address("f").unwrap();
    remove(&jit, first);
    jit.add(returning("other", 2)).unwrap();
    assert_eq!(call::<i64>(&jit, "through", address), failure("no module or library defines `@f`"));
    jit.add(returning("f", 3)).unwrap();
    assert_eq!(call(&jit, "through", address), Ok(3i64));
}

#[test]
fn a_name_is_free_once_its_last_handle_has_gone() {
    let jit = new_jit();
    let module = jit.add(cir("export fun @f() -> i64 { return 1 }")).unwrap();
    let handle = jit.function::<(), i64>("f").unwrap();
    remove(&jit, module);
    drop(handle);
    jit.add(cir("export fun @f(%x: i64) -> i64 { return %x }")).unwrap();
    assert_eq!(call(&jit, "f", 5i64), Ok(5i64));
}

#[test]
fn a_module_belongs_to_one_jit() {
    let (jits, text) = ([new_jit(), new_jit()], "export fun @f() -> i64 { return 1 }");
    let ids = jits.each_ref().map(|jit| jit.add(cir(text)).unwrap());
    // SAFETY: nothing is running.
    assert!(unsafe { jits[0].remove(ids[1]) }.is_err());
    assert_eq!(call(&jits[0], "f", ()), Ok(1i64));
}

/// A process has 1,024 keys for values that each thread has its own of.
#[test]
fn a_thread_does_not_keep_the_jits_that_it_has_used() {
    let module = cir(r#"
        thread_local data @own = i64 4
        export fun "c" @f() -> i64 {
          %own = address @own
          %value = load i64 [%own]
          return %value
        }"#);
    let ((jobs, queue), (done, results)) = (mpsc::channel::<Arc<Jit>>(), mpsc::channel());
    std::thread::spawn(move || {
        queue.into_iter().map(|jit| call(&jit, "f", ())).try_for_each(|result| done.send(result))
    });
    for _ in 0..1030 {
        let jit = Arc::new(new_jit());
        jit.add(module.clone()).unwrap();
        jobs.send(jit).unwrap();
        assert_eq!(results.recv().unwrap(), Ok(4i64));
    }
}
