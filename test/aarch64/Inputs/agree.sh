# agree.sh SCRATCH PRELUDE PROGRAM…
#
# Each program must do at -O0 and -O2 as it does in the interpreter, also with a collection at every allocation.
# One that has no `@main` gets the prelude, and the C file of its name in the Inputs beside it is linked in.
# ARGUMENTS are the programs'.
source "$(dirname "$0")/tools.sh"
scratch=$1 prelude=$2
for program in "${@:3}"; do
  echo "$program" >&2
  whole=$scratch.${program##*.} name=$(basename "$program")
  cp "$program" "$whole"
  grep -q '@main(' "$program" || cat "$prelude" >> "$whole"
  helpers=$(dirname "$program")/Inputs/${name%.*}.c
  [ -e "$helpers" ] && cc -O1 -shared -fPIC "$helpers" -o "$scratch.so" || helpers=
  observe xrun -interp ${helpers:+"-load=$scratch.so"} "$whole" ${ARGUMENTS-} > "$scratch.expected"
  for level in -O0 -O2; do
    xllc -target=aarch64 $level -check-allocation "$whole" -o "$scratch.o"
    $CC -O1 -fsigned-char "$scratch.o" $helpers -lm -o "$scratch"
    for stress in 0 1; do
      XLOWER_GC_STRESS=$stress observe qemu-aarch64 "$scratch" ${ARGUMENTS-} | diff -u "$scratch.expected" - >&2
    done
  done
done
