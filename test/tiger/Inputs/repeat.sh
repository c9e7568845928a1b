#!/bin/bash
# repeat.sh COUNT BEFORE OPENER MIDDLE CLOSER AFTER
#
# Prints a program in which OPENER and CLOSER each stand COUNT times. A `#` in them is the count so far.
set -eu
printf %s "$2"
for ((i = 1; i <= $1; i++)); do printf %s "${3//#/$i}"; done
printf %s "$4"
for ((i = $1; i >= 1; i--)); do printf %s "${5//#/$i}"; done
printf '%s\n' "$6"
