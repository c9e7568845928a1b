#!/bin/bash
# run.sh SOURCE SCRATCH [ARG…]
#
# Runs a program in the interpreter as it is written. Then, under each strategy, interprets what it is
# lowered to, and runs it natively at each level, also with a collection at every allocation. All must give
# the same output, first line of errors and status, which this then prints.
#
# Inputs/prelude.cir is appended to a program that has no `@main`. If there is a C file of the program's
# name in an Inputs folder beside it, that is linked in. With QUICK set, each strategy only runs natively.
set -eu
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
  head -1 "$scratch.errors"
  echo "status $status"
}

agree() {
  label=$1
  shift
  observe "$@" > "$scratch.actual"
  diff -u --label interpreter --label "$label" "$scratch.expected" "$scratch.actual" >&2
}

interpret=(xrun -interp ${library:+"-load=$library"})
observe "${interpret[@]}" "$scratch.cir" "$@" > "$scratch.expected"
for how in auto static-link display lambda-lift closure; do
  if [ -z "${QUICK-}" ]; then
    xopt -verify-each -nested=$how -to=bir "$scratch.cir" -o "$scratch.bir"
    agree "$how, lowered" "${interpret[@]}" "$scratch.bir" "$@"
  fi
  for level in -O0 -O1 -O2; do
    xllc $level -nested=$how "$scratch.cir" -o "$scratch.o"
    cc "$scratch.o" ${library:+"$library"} -lm -o "$scratch"
    agree "$how, $level" "$scratch" "$@"
    [ -n "${QUICK-}" ] || agree "$how, $level, stress" env XLOWER_GC_STRESS=1 "$scratch" "$@"
  done
done

# What the passes print means the same.
for passes in contify,promote-variables static-links displays lambda-lift convert-closures; do
  [ -z "${QUICK-}" ] || break
  xopt -pass=$passes "$scratch.cir" -o "$scratch.passed.cir"
  agree "after $passes" "${interpret[@]}" "$scratch.passed.cir" "$@"
done
cat "$scratch.expected"
