#!/bin/bash
# run.sh SOURCE SCRATCH [ARG…]
#
# Runs a program in the interpreter as it is written. Then, under each strategy, interprets what it is
# lowered to, and runs it natively at each level, also with a collection at every allocation. Last comes the
# JIT. All must give the same output, first line of errors and status, which this then prints.
#
# Inputs/prelude.cir is appended to a program that has no `@main`. If there is a C file of the program's
# name in an Inputs folder beside it, that is linked in.
#
# CASES=N       runs each build N times, with the arguments 1 to N.
# QUICK=1       runs each strategy only natively, and the JIT once, without the extra collections.
# QUICK=native  also leaves out the first run in the interpreter.
set -euo pipefail
source=$1 scratch=$2
shift 2
ulimit -c 0

cp "$source" "$scratch.cir"
grep -q '@main(' "$source" || cat "$(dirname "$0")/prelude.cir" >> "$scratch.cir"
library=
helpers=$(dirname "$source")/Inputs/$(basename "$source" .cir).c
if [ -e "$helpers" ]; then
  library=$scratch.so
  cc -O1 -shared -fPIC "$helpers" -o "$library"
fi

observe() {
  status=0
  { "$@" 2> "$scratch.errors" || status=$?; } 2> /dev/null
  ! read -r error < "$scratch.errors" || echo "$error"
  echo "status $status"
}

observe_cases() {
  [ -n "${CASES-}" ] || observe "$@"
  for ((number = 1; number <= ${CASES:-0}; number++)); do
    echo "case $number"
    observe "$@" $number
  done
}

# The first run is the one that the others must match.
first=
agree() {
  label=$1
  shift
  observe_cases "$@" > "$scratch.actual"
  [ -n "$first" ] || cp "$scratch.actual" "$scratch.expected"
  diff -u --label "${first:=$label}" --label "$label" "$scratch.expected" "$scratch.actual" >&2
}

# Strategies and levels often give the same file, which need not run again.
declare -A seen
is_new() {
  sum=$(md5sum < "$1")
  [ -z "${seen[$sum]-}" ] && seen[$sum]=1
}

interpret=(xrun -interp ${library:+"-load=$library"})
[ "${QUICK-}" = native ] || agree interpreter "${interpret[@]}" "$scratch.cir" "$@"
for how in auto static-link display lambda-lift closure; do
  if [ -z "${QUICK-}" ]; then
    xopt -verify-each -nested=$how -to=bir "$scratch.cir" -o "$scratch.bir"
    ! is_new "$scratch.bir" || agree "$how, lowered" "${interpret[@]}" "$scratch.bir" "$@"
  fi
  for level in -O0 -O1 -O2; do
    xllc $level -nested=$how "$scratch.cir" -o "$scratch.o"
    is_new "$scratch.o" || continue
    cc "$scratch.o" ${library:+"$library"} -lm -o "$scratch"
    agree "$how, $level" "$scratch" "$@"
    [ -n "${QUICK-}" ] || agree "$how, $level, stress" env XLOWER_GC_STRESS=1 "$scratch" "$@"
  done
done

# What the passes print means the same, and prints again as it is.
for passes in handler-kinds contify,promote-variables static-links displays auto-links lambda-lift convert-closures; do
  [ -z "${QUICK-}" ] || break
  xopt -pass=$passes "$scratch.cir" -o "$scratch.passed.cir"
  is_new "$scratch.passed.cir" || continue
  agree "after $passes" "${interpret[@]}" "$scratch.passed.cir" "$@"
  xopt "$scratch.passed.cir" | diff -u "$scratch.passed.cir" - >&2
done

jit=(xrun ${library:+"-load=$library"})
agree "JIT, -O2" "${jit[@]}" -O2 "$scratch.cir" "$@"
[ -n "${QUICK-}" ] || agree "JIT, lazy, stress" env XLOWER_GC_STRESS=1 "${jit[@]}" -O0 -lazy "$scratch.cir" "$@"
cat "$scratch.expected"
