# Writes a module in which there are n of what is named.
function times(text, count, between,   i) {
  for (i = 0; i < count; i++) printf "%s%s", i ? between : "", text
}

function numbered(before, after, count,   i) {
  for (i = 0; i < count; i++) printf "%s%d%s", before, i, after
}

function list(text, count) {
  printf "("; times(text, count, ", "); printf ")"
}

function nest(opener, closer, count) {
  print "fun @f(%c: i1, %t: $t) {\nvar %x: i64 = 0"
  times(opener "\n", count); print "set %x, 1"; times(closer "\n", count)
  print "}"
}

BEGIN {
  print "level cir\ntype $t()\ntag !t() -> ()\nextern fun nocontrol @keep(ref)"
  # The function's own body is the first, and a `match` holds the body of each case.
  if (what == "ifs") nest("if %c {", "}\ncollect", n - 1)
  if (what == "loops") nest("cont ^k {\ncollect", "}\njump ^k", n - 1)
  if (what == "withs") nest("with %p = address_of %x {", "}", n - 1)
  if (what == "matches") nest("match %t { case $t {", "} }", (n - 1) / 2)
  if (what == "functions") nest("fun %g() {", "}\ncall %g()\ncall %g()\ncollect", n)
  if (what == "closures") nest("fun %g() {", "}\ncall @keep(%g)", n)
  if (what == "prompts") nest("prompt { control !t() } handle !t(%k) {", "resume %k()\n}", n)

  if (what == "types") {
    printf "fun @f(%%x: "; times("var ", n); print "i8) -> ref {\nfun %g() { call @keep(%x) }\nreturn %g\n}"
  }
  if (what == "arrays") {
    printf "fun @f(%%c: i1) -> ref {\nvar %%x: "; times("[", n); printf "i8"; times("]", n)
    print " = null\nfun %g() { set %x, null }\nreturn %g\n}"
  }

  if (what == "parameters") {
    printf "fun @f(%%c: i1) -> ref {\nfun %%g"; list("i8", n); print " -> i1 { return %c }"
    printf "call %%g"; list(0, n); print "\nreturn %g\n}"
  }
  if (what == "results") {
    printf "fun @f(%%c: i8) -> ref {\nfun %%g() -> "; list("i8", n); printf " { return "; times("%c", n, ", ")
    print " }\nreturn %g\n}"
  }
  if (what == "closure") {
    printf "extern fun @g"; list("i8", n); print "\nfun @f() { closure @g }"
  }
  if (what == "call") {
    printf "fun @f(%%g: fun"; list("i8", n); printf " -> ()) { call %%g"; list(0, n); print " }"
  }
  if (what == "tag") {
    printf "tag !u"; list("i8", n); printf " -> "; list("i8", n)
    printf "\nfun @f(%%c: i8) {\nprompt { control !u"; list("%c", n); printf " } handle !u(%%k"; numbered(", %", "", n)
    printf ") { resume %%k"; list("%c", n); print " }\n}"
  }
  if (what == "answer") {
    printf "fun @f(%%c: i8) {\nprompt -> "; list("i8", n); printf " { return "; times("%c", n, ", ")
    print " } handle !t(%k) { resume %k() }\n}"
  }
  if (what == "function") {
    printf "fun @f"; list("i8", n); printf " -> "; list("i8", n); printf " { call @f"; list(0, n); print " }"
  }
  if (what == "handlers") {
    numbered("tag !u", "() -> ()\n", n)
    printf "fun @f(%%r: ref) {\nprompt { control !u0() }"; numbered(" handle !u", "(%k) { call @keep(%r) }", n); print "\n}"
  }

  if (what == "constructors") {
    printf "type $u { "; numbered("$c", ", ", n); print "}\nfun @f() { construct $c" n - 1 " }"
  }
  if (what == "first_fields") {
    printf "type $u"; list("ref", n); print "\nfun @f(%u: $u) { field $u %u, " n - 1 " }"
  }
  if (what == "other_fields") {
    printf "type $u { $a, $b"; list("ref", n); printf " }\nfun @f() { construct $b"; list("null", n); print " }"
  }
  if (what == "names") {
    print "fun @f(%c: i8) -> ref {"; numbered("%", " = add i8 %c, 1\n", n)
    print "fun %g() {"; numbered("add i8 1, %", "\n", n); print "}\nreturn %g\n}"
  }
}
