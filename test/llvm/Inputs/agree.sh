#!/bin/sh
# agree.sh CLANG SOURCE SCRATCH [FLAG…]
#
# Checks that a C program prints the same whether clang compiles it alone or hands its IR to xllc,
# at each optimization level of both, or to the JIT. A program that tests SIDE is built in two halves,
# and each half in turn comes from xllc, so that the two compilers call each other. The flag -DLINKED
# says that the program needs the linker, and leaves out the JIT.
set -eu
clang=$1 source=$2 scratch=$3
shift 3
flags="-w -fPIC $*"
if grep -q SIDE "$source"; then sides="0 1"; else sides=0; fi

for side in $sides; do
  $clang -O1 $flags -DSIDE=$side -c "$source" -o "$scratch.clang$side.o"
done
$clang "$scratch".clang?.o -lm -pthread -o "$scratch.expected"
"$scratch.expected" > "$scratch.expected.txt"
test -s "$scratch.expected.txt"

for side in $sides; do
  other=
  if [ "$sides" != 0 ]; then other=$scratch.clang$((1 - side)).o; fi
  for front in -O0 -O2; do
    $clang $front $flags -DSIDE=$side -S -emit-llvm "$source" -o "$scratch.ll"
    xopt "$scratch.ll" -o "$scratch.lir"
    # One level takes the IR directly, and the other the LIR that was printed from it.
    for back in -O0:ll -O1:lir; do
      echo "clang $front, xllc ${back%:*}, side $side"
      xllc "${back%:*}" "$scratch.${back#*:}" -o "$scratch.o"
      $clang "$scratch.o" ${other:+"$other"} -lm -pthread -o "$scratch.actual"
      "$scratch.actual" > "$scratch.actual.txt"
      diff "$scratch.expected.txt" "$scratch.actual.txt"
    done
    case "$flags" in *-DLINKED*) continue ;; esac
    echo "clang $front, xrun $front, side $side"
    if [ -z "$other" ]; then
      xrun $front "$scratch.ll" > "$scratch.actual.txt"
    else
      bash "$(dirname "$0")/../../xrun/Inputs/join.sh" "$scratch.lir" "$scratch.jit.lir" "$other"
      xrun $front -load="$scratch.jit.lir.so" "$scratch.jit.lir" > "$scratch.actual.txt"
    fi
    diff "$scratch.expected.txt" "$scratch.actual.txt"
  done
done
