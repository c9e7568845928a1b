(* An exception is OCaml's abort: a continuation that is dropped leaks its fiber. *)
exception Done of int

let rec down_from i = if i < 0 then [] else i :: down_from (i - 1)

let rec product = function
  | [] -> 1
  | 0 :: _ -> raise_notrace (Done 0)
  | head :: tail -> head * product tail

let product_or_early list = try product list with Done early -> early

let run n =
  let list = down_from 1000 in
  let rec loop left sum = if left = 0 then sum else loop (left - 1) (sum + product_or_early list) in
  loop n 0

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
