#!/bin/bash
# check.sh SOURCE SCRATCH [INPUT…]
#
# Requires run.sh to print just the lines that the program's `/* => LINE */` comments give, in order.
set -euo pipefail
bash "$(dirname "$0")/run.sh" "$@" | diff -u <(sed -n 's|.*/\* => \(.*\) \*/$|\1|p' "$1") -
