open Effect
open Effect.Deep

type _ Effect.t += Emit : int -> unit Effect.t

let range first last =
  for i = first to last do
    perform (Emit i)
  done

let run n =
  let total = ref 0 in
  (try range 0 n
   with effect Emit value, k ->
     total := !total + value;
     continue k ());
  !total

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
