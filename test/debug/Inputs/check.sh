# check.sh MODULE SCRATCH [XLLC OPTIONS...]
#
# Requires that -g adds only valid DWARF to the object, and that the assembler makes the same rows of the assembly.
set -euo pipefail
module=$1 scratch=$2
shift 2

xllc "$@" "$module" -o "$scratch.plain.o"
xllc "$@" -g "$module" -o "$scratch.o"
xllc "$@" -g -filetype=asm "$module" -o "$scratch.s"
cc -c -Wa,--fatal-warnings "$scratch.s" -o "$scratch.asm.o"

for object in "$scratch.plain.o" "$scratch.o"; do
  objcopy --strip-debug "$object" "$scratch.stripped.o"
  objdump -s -r "$scratch.stripped.o" > "$object.contents"
done
cmp "$scratch.plain.o.contents" "$scratch.o.contents"

# Line, column, file and flags. The assembler may choose other encodings, and takes the sections one by one.
rows() { llvm-dwarfdump-22 --debug-line "$1" | grep '^0x' | grep -v end_sequence | cut -c 19- | sort; }
for object in "$scratch.o" "$scratch.asm.o"; do
  llvm-dwarfdump-22 --verify "$object" > "$scratch.report" || { cat "$scratch.report" >&2; exit 1; }
  rows "$object" > "$object.rows"
done
diff "$scratch.o.rows" "$scratch.asm.o.rows"
