open Effect
open Effect.Deep

type _ Effect.t += Next : int -> int Effect.t

let rec loop left sum = if left = 0 then sum else loop (left - 1) (perform (Next sum))
let rec descend n depth = if depth <= 1 then loop n 0 else descend n (depth - 1) + 1

let run n depth =
  match descend n depth with
  | result -> result
  | effect Next value, k -> continue k (value + 1)
