//! Traps come back as errors, and leave the JIT as usable as it was.

use crate::{at_each_level, call, cir, failure};
use xlower::jit::Jit;

/// Each faulty function first puts a new object where it outlives the trap.
const PROGRAM: &str = r#"
    tag !lost() -> ()
    tag !ask() -> i64
    global @kept
    extern fun "c" @reenter(ptr, i64) -> i64

    fun @deep(%n: i64) -> i64 {
      %below = call @deep(%n)
      %sum = add i64 %below, 1
      return %sum
    }

    export fun @fail(%how: i64) -> i64 {
      %box = make_tagged 0(%how)
      set_global @kept, %box
      switch i64 %how, ^asks, 0: ^divides, 1: ^overflows, 2: ^sends
    cont ^divides:
      %answer = prompt -> i64 {
        %quotient = sdiv i64 1, %how
        control !ask()
      } handle !ask(%k) { return 0 }
      return %answer
    cont ^overflows:
      tail_call @deep(0)
    cont ^sends:
      control !lost()
      return 0
    cont ^asks:
      control !ask()
    }

    export fun @recall() -> i64 {
      %other = make_array [i64] 8, 77
      set_global @filler, %other
      collect
      %box = get_global @kept
      %how = get_field i64 %box, 0
      return %how
    }
    global @filler

    export fun @around(%jit: ptr) -> i64 {
      %box = make_tagged 0(100)
      prompt -> i64 {
        %inner = ccall @reenter(%jit, 1)
        %asked = control !ask()
        %sum = add i64 %inner, %asked
        return %sum
      } handle !ask(%k) {
        collect
        %value = get_field i64 %box, 0
        %rest = resume %k(%value)
        %more = add i64 %rest, 1000
        return %more
      }
    }"#;

extern "C" fn reenter(jit: &Jit, how: i64) -> i64 {
    call::<i64>(jit, "fail", how).unwrap_or_else(|error| error.len() as i64)
}

fn with_program(test: impl Fn(&Jit)) {
    at_each_level(|jit| {
        jit.bind("reenter", reenter as *const ()).unwrap();
        jit.add(cir(PROGRAM)).unwrap();
        test(&jit);
    });
}

#[test]
fn each_trap_is_an_error_and_the_heap_lives_on() {
    // The last shows that the prompt of the first has gone.
    let causes = ["division by zero", "stack overflow", "no prompt handles !lost", "no prompt handles !ask"];
    with_program(|jit| {
        for (how, cause) in (0i64..).zip(causes) {
            assert_eq!(call::<i64>(jit, "fail", how), failure(&format!("trap: {cause}")));
            assert_eq!(call(jit, "recall", ()), Ok(how));
        }
    });
}

#[test]
fn a_trap_stops_at_the_innermost_call() {
    with_program(|jit| {
        assert_eq!(call(jit, "around", &raw const *jit), Ok(1100 + "trap: stack overflow".len() as i64))
    });
}
