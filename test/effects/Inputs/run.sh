#!/bin/bash
# run.sh NAME SCRATCH INPUT OUTPUT
#
# Runs a control benchmark in the interpreter, then natively under each strategy for nested functions,
# with and without a collection at every allocation, then in the JIT. Given INPUT, every run must
# print OUTPUT.
set -euo pipefail
name=$1 scratch=$2 input=$3 output=$4
source=$(dirname "$0")/../../../utils/bench/effects/$name.cir

check() {
  label=$1
  shift
  "$@" "$input" | diff -u --label expected --label "$name, $label" <(echo "$output") - >&2
}

check interpreter xrun -interp "$source"
for strategy in auto static-link display lambda-lift closure; do
  xllc -nested=$strategy -check-allocation "$source" -o "$scratch.o"
  cc "$scratch.o" -o "$scratch"
  for stress in 0 1; do
    XLOWER_GC_STRESS=$stress check "$strategy, stress $stress" "$scratch"
  done
done
check JIT xrun -O2 "$source"
