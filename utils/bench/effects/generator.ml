open Effect
open Effect.Deep

type tree = Leaf | Node of tree * int * tree
type stream = End | Item of int * (unit, stream) continuation
type _ Effect.t += Yield : int -> unit Effect.t

let rec complete_tree height =
  if height = 0 then Leaf
  else
    let child = complete_tree (height - 1) in
    Node (child, height, child)

let rec walk = function
  | Leaf -> ()
  | Node (left, value, right) ->
      walk left;
      perform (Yield value);
      walk right

let stream_of tree =
  match walk tree with
  | () -> End
  | effect Yield value, k -> Item (value, k)

let rec sum total = function
  | End -> total
  | Item (value, rest) -> sum (total + value) (continue rest ())

let run n = sum 0 (stream_of (complete_tree n))

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
