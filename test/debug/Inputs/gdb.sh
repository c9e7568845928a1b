# gdb.sh PROGRAM COMMAND...
#
# Runs each command in gdb, after echoing it behind a `>`. Addresses, which change from build to build, are left out.
set -euo pipefail
arguments=()
for command in "${@:2}"; do arguments+=(-ex "echo > $command\\n" -ex "$command"); done
gdb -nx -batch -iex 'set debuginfod enabled off' "${arguments[@]}" "$1" 2>&1 |
  sed -E '/^$|libthread_db|^Run till exit/d; s/0x[0-9a-f]+ in //'
