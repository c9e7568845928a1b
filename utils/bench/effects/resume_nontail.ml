open Effect
open Effect.Deep

type _ Effect.t += Operation : int -> unit Effect.t

let mix x y = abs (x - (503 * y) + 37) mod 1009

let perform_all n seed =
  for i = n downto 1 do
    perform (Operation i)
  done;
  seed

let round n seed = try perform_all n seed with effect Operation i, k -> mix i (continue k ())

let run n =
  let rec repeat rounds seed = if rounds = 0 then seed else repeat (rounds - 1) (round n seed) in
  repeat 1000 0

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
