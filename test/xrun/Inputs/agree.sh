# agree.sh MODULE SCRATCH [LIBRARY]
#
# Runs a program natively, then in the JIT at each level and lazily. All must give the same output, errors and
# status, which this then prints.
set -euo pipefail
module=$1 scratch=$2 library=${3-}
ulimit -c 0

observe() {
  status=0
  { "$@" 2>&1 || status=$?; } 2> /dev/null
  echo "status $status"
}

xllc "$module" -o "$scratch.o"
cc "$scratch.o" ${library:+"$library"} -lm -pthread -o "$scratch"
observe "$scratch" > "$scratch.expected"
for how in -O0 -O1 -O2 -lazy; do
  observe xrun $how ${library:+"-load=$library"} "$module" |
    diff -u --label native --label "JIT, $how" "$scratch.expected" - >&2
done
cat "$scratch.expected"
