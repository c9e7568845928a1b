open Effect
open Effect.Deep

type _ Effect.t += Read : char Effect.t | Emit : int -> unit Effect.t | Stop : 'a Effect.t

let parse () =
  let rec next dollars =
    match perform Read with
    | '$' -> next (dollars + 1)
    | '\n' ->
        perform (Emit dollars);
        next 0
    | _ -> perform Stop
  in
  next 0

let feed last_line parser =
  let line = ref 0 and dollars_left = ref 0 in
  try parser ()
  with effect Read, k ->
    if !line > last_line then perform Stop
    else if !dollars_left = 0 then (
      incr line;
      dollars_left := !line;
      continue k '\n')
    else (
      decr dollars_left;
      continue k '$')

let until_stop action = try action () with effect Stop, _ -> ()

let sum_emitted action =
  let total = ref 0 in
  (try action ()
   with effect Emit value, k ->
     total := !total + value;
     continue k ());
  !total

let run n = sum_emitted (fun () -> until_stop (fun () -> feed n parse))

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
