#!/bin/bash
# Prints a program that keeps $1 boxes and as many floats live across blocks, allocations and a call.
# It prints twice the sum of 1 to $1.
echo 'level bir
extern fun "c" @print(i64)
fun @disturb() {
^entry:
  %garbage = make_tagged 0(1)
  return
}
fun @run(%zero: i64) -> i64 {
^entry:'
for ((i = 1; i <= $1; i++)); do
  echo "  %n$i = add i64 %zero, $i
  %float$i = sitofp i64 %n$i to f64
  %box$i = make_tagged 0(%n$i)"
done
echo '  jump ^loop(0)
^loop(%round: i64):
  %garbage = make_tagged 0(%round)
  %next = add i64 %round, 1
  %is_odd = trunc i64 %round to i1
  branch %is_odd, ^call, ^test
^call:
  call @disturb() -> ^test
^test:
  %is_done = icmp eq i64 %next, 5
  branch %is_done, ^done(0), ^loop(%next)
^done(%sum0: i64):'
for ((i = 1; i <= $1; i++)); do
  echo "  %garbage$i = make_tagged 0(%sum$((i - 1)))
  %field$i = get_field i64 %box$i, 0
  %whole$i = fptosi f64 %float$i to i64
  %both$i = add i64 %field$i, %whole$i
  %sum$i = add i64 %sum$((i - 1)), %both$i"
done
echo "  return %sum$1
}"
echo 'export fun "c" @main() -> i32 {
^entry:
  call @run(0) -> ^done
^done(%sum: i64):
  ccall @print(%sum)
  return 0
}'
