(* Follows each twin: passes it the two numbers on the command line, and prints its result. *)

let () = Printf.printf "%d\n" (run (int_of_string Sys.argv.(1)) (int_of_string Sys.argv.(2)))
