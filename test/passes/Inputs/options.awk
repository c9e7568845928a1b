BEGIN {
  print "type $option { $none, $some(value: i64) }"
  print "export fun @f(%x0: i64) -> i64 {"
  for (i = 0; i < n; i++) {
    print "%c" i " = icmp eq i64 %x" i ", " i
    print "if %c" i " { %none = construct $none\n jump ^join" i "(%none) }"
    print "%some" i " = construct $some(%x" i ")\njump ^join" i "(%some" i ")"
    print "cont ^join" i "(%option" i ": $option):"
    print "match %option" i " {\ncase $none { jump ^next" i "(0) }\ncase $some(%value) { jump ^next" i "(%value) }\n}"
    print "cont ^next" i "(%x" i + 1 ": i64):"
  }
  print "return %x" n "\n}"
}
