type tree = Empty | Node of tree * tree

(* The identity keeps the compiler from sharing one static leaf. *)
let rec build depth =
  if depth = 0 then Node (Sys.opaque_identity Empty, Empty)
  else
    let left = build (depth - 1) in
    Node (left, build (depth - 1))

let rec count = function
  | Empty -> 0
  | Node (left, right) ->
      let in_left = count left in
      in_left + count right + 1

let run n largest =
  let long_lived = build largest in
  let rec trees depth left sum = if left = 0 then sum else trees depth (left - 1) (sum + count (build depth)) in
  let rec depths depth total =
    if depth > largest then total else depths (depth + 4) (trees depth (n lsl (largest - depth)) total)
  in
  let total = depths 4 0 in
  total + count long_lived
