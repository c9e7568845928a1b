open Effect
open Effect.Deep

type _ Effect.t += Get : int Effect.t | Set : int -> unit Effect.t

let rec countdown () =
  let i = perform Get in
  if i = 0 then i
  else (
    perform (Set (i - 1));
    countdown ())

let run n =
  let state : int ref = ref n in
  try countdown () with
  | effect Get, k -> continue k !state
  | effect Set value, k ->
      state := value;
      continue k ()

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
