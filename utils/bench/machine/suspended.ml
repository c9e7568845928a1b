open Effect
open Effect.Deep

type _ Effect.t += Yield : int -> unit Effect.t
type item = Item of int * (unit, item) continuation

let rec count_from value =
  perform (Yield value);
  count_from (value + 1)

let start first =
  match count_from first with
  | item -> item
  | effect Yield value, k -> Item (value, k)

let run n _ =
  let all = Array.init n (fun i -> let (Item (_, k)) = start i in k) in
  Array.fold_left (fun sum k -> let (Item (value, _)) = continue k () in sum + value) 0 all
