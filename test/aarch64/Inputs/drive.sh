# drive.sh SCRATCH MODULE…
#
# Runs each module with the C in its comments, as test/codegen does, at -O0 and -O1, and checks its encoding.
source "$(dirname "$0")/tools.sh"
scratch=$1
for module in "${@:2}"; do
  echo "$module" >&2
  bash "$inputs/../../codegen/Inputs/driver.sh" "$module" "$scratch.c.o" -fsigned-char
  for level in -O0 -O1; do
    xllc -target=aarch64 $level -check-allocation "$module" -o "$scratch.o"
    $CC -pie -pthread -Wl,--fatal-warnings,-z,text "$scratch.o" "$scratch.c.o" -lm -o "$scratch"
    qemu-aarch64 "$scratch" > "$scratch$level.txt"
  done
  cmp "$scratch-O0.txt" "$scratch-O1.txt"
  check_encoding "$module" "$scratch"
done
