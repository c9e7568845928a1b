# join.sh MODULE OUTPUT CC-ARGUMENTS...
#
# Lets C call into a module under `xrun -load=OUTPUT.so OUTPUT`, though a library cannot refer to the program.
# OUTPUT.so is the C, which must be position-independent, with a placeholder for each of the module's exports.
# OUTPUT is the module with a constructor that puts the real addresses in the library's GOT. If the module has
# no `main`, it gets one that calls the library's.
set -euo pipefail
module=$1 output=$2
shift 2

names=$(sed -nE 's/^(export|common) (hidden )?(fun "c"|data|const|alias) @([A-Za-z_][A-Za-z0-9_]*)[ (].*/\4/p' "$module")
placeholders=
for name in $names; do placeholders+=,--defsym=$name=join_placeholder,--export-dynamic-symbol=$name; done
cc -shared -fPIC -pthread "$@" "$(dirname "$0")/join.c" -Wl,-Bsymbolic,-z,norelro$placeholders -lm -o "$output.so"

{
  cat "$module"
  echo 'extern fun "c" @join_bind(ptr, ptr)'
  for name in $names; do echo "const @join.name.$name = \"$name\\0\""; done
  echo 'const @join.constructor section ".init_array" = ptr @join.all'
  echo 'fun "c" @join.all() {'
  for name in $names; do
    echo "  %name.$name = address @join.name.$name"
    echo "  %address.$name = address @$name"
    echo "  ccall @join_bind(%name.$name, %address.$name)"
  done
  echo '  return'
  echo '}'
  grep -qx main <<< "$names" || cat <<'END'
extern fun "c" @join_main(i32, ptr) -> i32
export fun "c" @main(%count: i32, %arguments: ptr) -> i32 {
  %status = ccall @join_main(%count, %arguments)
  return %status
}
END
} > "$output"
