open Effect
open Effect.Deep

type _ Effect.t += Is_prime : int -> bool Effect.t

let rec sum_primes i n sum =
  if i >= n then sum
  else if perform (Is_prime i) then
    try sum_primes (i + 1) n (sum + i)
    with effect Is_prime candidate, k -> continue k (candidate mod i <> 0 && perform (Is_prime candidate))
  else sum_primes (i + 1) n sum

let run n = try sum_primes 2 n 0 with effect Is_prime _, k -> continue k true

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)))
