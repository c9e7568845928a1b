# What the scripts here share.
set -euo pipefail
ulimit -c 0
export CC=aarch64-linux-gnu-gcc QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
inputs=$(dirname "${BASH_SOURCE[0]}")

# check_encoding MODULE SCRATCH [OPTION…]: LLVM's assembler must make the same code of the assembly. Linking
# fills in what either has left to the linker. Between functions, it pads with `nop` where we do with zeros.
check_encoding() {
  xllc -target=aarch64 "$1" "${@:3}" -o "$2.own.o"
  xllc -target=aarch64 "$1" "${@:3}" -filetype=asm -o "$2.s"
  llvm-mc-22 -triple=aarch64-linux-gnu -filetype=obj "$2.s" -o "$2.llvm.o"
  for maker in own llvm; do
    aarch64-linux-gnu-ld -shared -Bsymbolic --no-relax "$2.$maker.o" -o "$2.$maker.so"
    aarch64-linux-gnu-objdump -dz --no-addresses "$2.$maker.so" | grep -P '^\t' | cut -f2 |
      sed s/d503201f/00000000/ > "$2.$maker.words"
  done
  [ -s "$2.own.words" ]
  cmp "$2.own.words" "$2.llvm.words"
}

# observe COMMAND…: prints the output, the first line of errors and the status.
observe() {
  status=0
  { "$@" 2> "$scratch.errors" || status=$?; } 2> /dev/null
  grep -v -m1 '^qemu: ' "$scratch.errors" || true
  echo "status $status"
}
