# run.sh MODULE SCRATCH PASSES
#
# Prints what the passes make of a module, after running that against the C in the module's comments.
# It is built at -O0, natively and in the JIT, so that no other optimization comes between.
set -euo pipefail
module=$1 scratch=$2 passes=$3

xopt "$module" -pass="$passes" -verify-each -o "$scratch.${module##*.}"
xllc -O0 "$scratch.${module##*.}" -o "$scratch.o"
bash "$(dirname "$0")/../../codegen/Inputs/driver.sh" "$module" "$scratch.c.o"
cc "$scratch.o" "$scratch.c.o" -o "$scratch"
"$scratch"
joined=$scratch.jit.${module##*.}
bash "$(dirname "$0")/../../xrun/Inputs/join.sh" "$scratch.${module##*.}" "$joined" "$scratch.c.o"
xrun -O0 -load="$joined.so" "$joined"
cat "$scratch.${module##*.}"
