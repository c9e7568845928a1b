# One function with 100,000 of whatever `shape` names, and a check on what it computes.
function each(before, after,   i) { for (i = 0; i < n; i++) printf "%s%s%d%s", i ? ", " : "", before, i, after }
BEGIN {
  n = 100000
  print "; C: long large(long, long *); long words[" n "] = {[7] = 7};"
  print "export fun \"c\" @large(%a: i64, %p: ptr) -> i64 {"
  if (shape == "values") {
    for (i = 0; i < n; i++) print "%v" i " = load volatile i64 [%p + " 8 * i "]"
    print "branch true, ^store, ^store\n^store:"
    for (i = 0; i < n; i++) print "store i64 [%p + " 8 * (n - 1 - i) "], %v" i
    print "return %v7\n; TRUE: large(0, words) == 7 && words[" n - 8 "] == 7"
  } else if (shape == "cases") {
    printf "switch i64 %%a, ^other"
    for (i = 0; i < n; i++) printf ", %d: ^case%d(%%a)", i, i
    print "\n^other:\nreturn -1"
    for (i = 0; i < n; i++) print "^case" i "(%x" i ": i64):\n%y" i " = add i64 %x" i ", " i "\nreturn %y" i
    print "; TRUE: large(54321, words) == 108642 && large(" n ", words) == -1"
  } else if (shape == "parameters") {
    printf "jump ^rotate("; each("", ""); printf ")\n^rotate("; each("%x", ": i64")
    printf "):\n%%more = icmp ne i64 %%x0, %%a\nbranch %%more, ^rotate("
    for (i = 1; i < n; i++) printf "%%x%d, ", i
    print "%x0), ^done\n^done:\nreturn %x5\n; TRUE: large(10, words) == 15"
  } else if (shape == "loops") {
    # Each loop can be left for the one around it, or for the very end.
    print "jump ^head0\n^latch0:\nreturn %a\n^head" n ":\nreturn 0"
    for (i = 0; i < n; i++) {
      print "^head" i ":\n%v" i " = load volatile i8 [%p]"
      print "switch i8 %v" i ", ^head" i + 1 ", 1: ^latch" i ", 2: ^latch0"
      if (i) print "^latch" i ":\nstore volatile i8 [%p], 1\njump ^head" i - 1
    }
    print "; TRUE: large(5, words) == 0 && large(5, &(long){1}) == 5"
  } else if (shape == "index") {
    print "%i0 = add i64 %a, 0"
    for (i = 0; i < n; i++) print "%i" i + 1 " = add i64 %i" i ", 1"
    print "%q = offset [%p + %i" n "*8]"
    for (i = 0; i < n; i++) print "store i64 [%q], " i
    print "return 1\n; TRUE: large(-" n ", words) && words[0] == " n - 1
  }
  print "}"
}
