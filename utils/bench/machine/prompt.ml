open Effect.Deep

type _ Effect.t += Next : int -> int Effect.t

let[@inline never] body sum = sum + 1

let rec loop left sum =
  if left = 0 then sum
  else
    loop (left - 1)
      (match body sum with
      | result -> result
      | effect Next value, k -> continue k value)

let run n _ = loop n 0
