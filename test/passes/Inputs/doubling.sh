#!/bin/bash
# doubling.sh DEPTH
echo 'fun @f0(%r: ref) -> ref {
  %bits = bitcast ref %r to i64
  %same = bitcast i64 %bits to ref
  return %same
}'
for level in $(seq "$1"); do
  echo "export fun @f$level(%r: ref) -> ref {
  call @f$((level - 1))(%r) -> ^again
^again(%same: ref):
  tail_call @f$((level - 1))(%same)
}"
done
