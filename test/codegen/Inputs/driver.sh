# driver.sh MODULE OBJECT [CC ARGUMENTS...]
#
# Compiles the C in a module's comments: its `; C:` lines, and a `main` that asserts each of its
# `; TRUE:` lines in turn, if it has any. With -DJIT, what stands in `LINKED(…)` is taken as true.
set -euo pipefail
module=$1 object=$2

lines() { awk -v tag="; $1: " -v format="$2" \
  'index($0, tag) == 1 { printf "#line %d \"%s\"\n" format "\n", FNR, FILENAME, substr($0, length(tag) + 1) }' "$module"; }
{
  printf '#include <%s.h>\n' assert limits math stdint stdio stdlib string
  printf '%s\n' '#ifdef JIT' '#define LINKED(...) 1' '#else' '#define LINKED(...) (__VA_ARGS__)' '#endif'
  lines C '%s'
  if grep -q '^; TRUE: ' "$module"; then echo 'int main(void) {'; lines TRUE 'assert(%s);'; echo '}'; fi
} | "${CC-cc}" -O1 -fPIC -pthread -Werror=implicit-function-declaration "${@:3}" -c -x c - -o "$object"
