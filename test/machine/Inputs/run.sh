#!/bin/bash
# run.sh SOURCE SCRATCH [ARG…]
#
# Runs a program in the interpreter, then natively at each level, each also with a collection at every
# allocation, then in the JIT. All must give the same output, first line of errors and status, which this
# then prints.
#
# Inputs/prelude.bir is appended to the program. If there is a C file of the program's name in Inputs,
# it is linked in.
set -eu
source=$1 scratch=$2 inputs=$(dirname "$0")
shift 2
ulimit -c 0

cat "$source" "$inputs/prelude.bir" > "$scratch.bir"
library=
helpers=$inputs/$(basename "$source" .bir).c
if [ -e "$helpers" ]; then
  library=$scratch.so
  cc -O1 -shared -fPIC "$helpers" -o "$library"
fi

observe() {
  status=0
  { "$@" 2> "$scratch.errors" || status=$?; } 2> /dev/null
  head -1 "$scratch.errors"
  echo "status $status"
}

observe xrun -interp ${library:+"-load=$library"} "$scratch.bir" "$@" > "$scratch.expected"
for level in -O0 -O1 -O2; do
  xllc $level -check-allocation "$scratch.bir" -o "$scratch.o"
  cc "$scratch.o" ${library:+"$library"} -lm -o "$scratch"
  for stress in 0 1; do
    XLOWER_GC_STRESS=$stress observe "$scratch" "$@" > "$scratch.actual"
    diff -u --label interpreter --label "$level, stress $stress" "$scratch.expected" "$scratch.actual" >&2
  done
done
for run in 0:-O1 1:-lazy; do
  XLOWER_GC_STRESS=${run%:*} observe xrun "${run#*:}" ${library:+"-load=$library"} "$scratch.bir" "$@" > "$scratch.actual"
  diff -u --label interpreter --label "JIT, ${run#*:}, stress ${run%:*}" "$scratch.expected" "$scratch.actual" >&2
done
cat "$scratch.expected"
