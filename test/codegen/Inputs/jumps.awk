# Functions that jump over each number of bytes near the reach of a short jump, forward and back.
function fill(bytes) {
  # These stores take three bytes and four.
  for (; bytes % 4; bytes -= 3) print "store volatile i8 [%p], 1"
  for (; bytes; bytes -= 4) print "store volatile i8 [%p + 1], 1"
}
BEGIN {
  for (bytes = 112; bytes <= 132; bytes++) {
    print "export fun \"c\" @forward" bytes "(%p: ptr, %skip: i1) -> i64 {\nbranch %skip, ^end, ^fill\n^fill:"
    fill(bytes)
    print "jump ^end\n^end:\nstore volatile i8 [%p], 2\nstore volatile i8 [%p], 3\nstore volatile i8 [%p], 4\nreturn 1\n}"
    print "export fun \"c\" @back" bytes "(%p: ptr) -> i64 {\njump ^fill\n^fill:"
    fill(bytes)
    print "%again = load i1 [%p + 2]\nstore volatile i8 [%p + 2], 0\nbranch %again, ^fill, ^end\n^end:\nreturn 1\n}"
    print "; C: long forward" bytes "(char *, _Bool), back" bytes "(char *);"
    print "; TRUE: forward" bytes "((char[2]){0}, 1) && forward" bytes "((char[2]){0}, 0) && back" bytes "((char[]){0, 0, 1})"
  }
}
