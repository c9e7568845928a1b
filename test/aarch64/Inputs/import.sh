# import.sh SCRATCH CLANG PROGRAM…
#
# Each C program must print the same whether clang compiles it alone or hands its IR to xllc. One that tests SIDE
# is built in two halves, and each half in turn comes from xllc.
source "$(dirname "$0")/tools.sh"
scratch=$1
clang="$2 --target=aarch64-linux-gnu -w -fPIC -fsigned-char -ffp-contract=off"
for program in "${@:3}"; do
  echo "$program" >&2
  rm -f "$scratch".clang?.o
  if grep -q SIDE "$program"; then sides="0 1"; else sides=0; fi
  for side in $sides; do $clang -O1 -DSIDE=$side -c "$program" -o "$scratch.clang$side.o"; done
  $CC "$scratch".clang?.o -lm -pthread -o "$scratch"
  qemu-aarch64 "$scratch" > "$scratch.expected"
  for side in $sides; do
    other=$(ls "$scratch".clang?.o | grep -v "clang$side.o" || true)
    for level in -O0 -O2; do
      $clang $level -DSIDE=$side -S -emit-llvm "$program" -o "$scratch.ll"
      xopt "$scratch.ll" | xllc $level -check-allocation - -o "$scratch.o"
      $CC "$scratch.o" $other -lm -pthread -o "$scratch"
      qemu-aarch64 "$scratch" | diff -u "$scratch.expected" - >&2
    done
  done
done
