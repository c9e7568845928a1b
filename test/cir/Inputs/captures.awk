# Writes a program whose nested code uses n outer values, n variables and n objects. The i-th of each
# holds i, and is weighted by i, so that no two can be mixed up.
function weigh(  i) {
  print "%s0 = i64 0"
  for (i = 1; i <= n; i++) {
    print "%b" i " = get %variable" i "\n%c" i " = field $box %object" i ", 0"
    print "%d" i " = add i64 %value" i ", %b" i "\n%e" i " = add i64 %d" i ", %c" i
    print "%f" i " = mul i64 %e" i ", " i "\n%s" i " = add i64 %s" i - 1 ", %f" i
  }
  print "ccall @show(%s" n ")"
}

BEGIN {
  print "type $box(i64)\ntag !ask() -> ()\nfun @apply(%f: fun() -> ()) { call %f() }\nfun @start(%zero: i64) {"
  for (i = 1; i <= n; i++) {
    print "%value" i " = add i64 %zero, " i "\n%object" i " = construct $box(" i ")"
    print "var %variable" i ": i64 = 0\nset %variable" i ", " i
  }
  if (user == "prompt") {
    print "prompt {\ncontrol !ask()"; weigh()
    print "} handle " kind " !ask(%k) {\ncollect"; weigh()
    print "resume %k()\n}"
  } else {
    print "fun %f() {\ncollect"; weigh()
    print "}\ncall %f()\n" (user == "closure" ? "call @apply(%f)" : "call %f()")
  }
  # A tail call would keep the references out of a frame.
  print "collect\n}"
}
