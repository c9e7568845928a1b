#!/bin/bash
# run.sh SOURCE SCRATCH [INPUT…]
#
# Runs a Tiger program on each input, in which printf's escapes work, or once on none. It runs in the
# interpreter, then natively under each strategy, also with a collection at every allocation, then in
# the JIT. All must give the same output, first line of errors and status, which this then prints.
set -eu
source=$1 scratch=$2
shift 2
inputs=("${@:-}")
ulimit -c 0

observe() {
  for input in "${inputs[@]}"; do
    printf %b "$input" > "$scratch.input"
    status=0
    { "$@" < "$scratch.input" 2> "$scratch.errors" || status=$?; } 2> /dev/null
    head -1 "$scratch.errors"
    echo "status $status"
  done
}

tiger "$source" -o "$scratch.cir"
observe xrun -interp "$scratch.cir" > "$scratch.expected"
for options in "-nested="{static-link,display,lambda-lift,closure,auto} -O0 -O2; do
  xllc "$options" -check-allocation "$scratch.cir" -o "$scratch.o"
  cc "$scratch.o" -o "$scratch"
  for stress in 0 1; do
    XLOWER_GC_STRESS=$stress observe "$scratch" > "$scratch.actual"
    diff -u --label interpreter --label "$options, stress $stress" "$scratch.expected" "$scratch.actual" >&2
  done
done
observe xrun "$scratch.cir" > "$scratch.actual"
diff -u --label interpreter --label JIT "$scratch.expected" "$scratch.actual" >&2
cat "$scratch.expected"
