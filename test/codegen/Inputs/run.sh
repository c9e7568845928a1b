# run.sh MODULE SCRATCH [CC ARGUMENTS...]
#
# Builds a module at -O0, at -O1, and through the assembler, each with the C in its comments. Runs
# all three and the JIT, and prints what they agree on. SCRATCH.s and SCRATCH.O1.o are left for other checks.
#
# CPU=x86-64-v3 is for -mcpu, and EAGER=1 leaves out the JIT's run with -lazy.
set -euo pipefail
module=$1 scratch=$2
shift 2

bash "$(dirname "$0")/driver.sh" "$module" "$scratch.c.o"
xllc() { command xllc -mcpu="${CPU-generic}" "$@"; }
xllc -O0 -check-allocation "$module" -o "$scratch.O0.o"
xllc -O1 -check-allocation "$module" -o "$scratch.O1.o"
xllc -O1 -filetype=asm "$module" -o "$scratch.s"
cc -c -Wa,--fatal-warnings "$scratch.s" -o "$scratch.asm.o"
for build in O0 O1 asm; do
  cc -pie -pthread -Wl,--fatal-warnings,-z,text "$scratch.$build.o" "$scratch.c.o" "$@" -o "$scratch.$build"
  "$scratch.$build" > "$scratch.$build.txt"
  cmp "$scratch.O0.txt" "$scratch.$build.txt"
done

! grep -q 'LINKED(' "$module" || bash "$(dirname "$0")/driver.sh" "$module" "$scratch.c.o" -DJIT
joined=$scratch.jit.${module##*.}
bash "$(dirname "$0")/../../xrun/Inputs/join.sh" "$module" "$joined" "$scratch.c.o" "$@"
xrun -load="$joined.so" "$joined" | cmp "$scratch.O0.txt" -
[ -n "${EAGER-}" ] || xrun -O0 -lazy -load="$joined.so" "$joined" | cmp "$scratch.O0.txt" -
cat "$scratch.O0.txt"
