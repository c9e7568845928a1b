#!/bin/bash
# refuse.sh TEST
#
# Compiles each `TIGER:` line of a test as a program of its own, and prints the error. Each must end
# with status 1 and print no CIR.
set -euo pipefail
sed -n 's/^TIGER: \?//p' "$1" | while IFS= read -r program; do
  printf %s "$program" > in.tig
  status=0
  tiger in.tig 2>&1 > out.cir || status=$?
  if [ $status != 1 ] || [ -s out.cir ]; then
    echo "status $status for: $program" >&2
    exit 1
  fi
done
