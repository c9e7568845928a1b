BEGIN {
  print "export fun \"c\" @f(%n: i64) {\n^entry:\n jump ^test0(0)"
  for (i = 0; i < n; i++) {
    print "^test" i "(%i" i ": i64):\n %more" i " = icmp slt i64 %i" i ", %n"
    print " branch %more" i ", ^body" i ", " (i ? "^step" i - 1 : "^done")
    print "^body" i ":\n jump " (i + 1 < n ? "^test" i + 1 "(0)" : "^step" i)
    print "^step" i ":\n %next" i " = add i64 %i" i ", 1\n jump ^test" i "(%next" i ")"
  }
  print "^done:\n return\n}"
}
