// gdb follows C that came through LLVM's IR, from an object and from assembly.
// REQUIRES: binutils, clang, gdb, llvm
// RUN: %clang -g -O0 -fPIC -S -emit-llvm %s -o %t.ll
// RUN: for flags in -O0 -O1 '-O1 -frame-pointer' '-O1 -filetype=asm'; do \
// RUN:   case $flags in *asm) out=%t.s;; *) out=%t.o;; esac; \
// RUN:   xllc -g $flags %t.ll -o $out && %cc $out -o %t && \
// RUN:   bash %S/Inputs/gdb.sh %t 'break main' run step next next step next bt finish next next \
// RUN:     'break stepping.c:26' continue | FileCheck %s || exit; \
// RUN: done

// At -O2, a breakpoint finds the inlined copy each time round.
// RUN: xllc -g -O2 %t.ll -o %t.o && %cc %t.o -o %t
// RUN: bash %S/Inputs/gdb.sh %t 'break square.c:6' 'ignore 1 10' run 'info breakpoints' | FileCheck %s --check-prefix=O2
// O2: already hit 3 times

#include "Inputs/square.c"

// The checks are at the end, so that they do not move these lines.

int sum(int count) {
  int total = 0;
  for (int i = 1; i <= count; i++) {
    total += square(i + 2);
    sink = total;
  }
  return total;
}

int main(int argc, char **argv) {
  int total = sum(argc + 2);
  return total != 50;
}

// Positions are read only for -g, and change no code.
// RUN: for level in -O0 -O1 -O2; do bash %S/Inputs/check.sh %t.ll %t $level || exit; done

// CHECK: Breakpoint 1, main () at {{.*}}stepping.c:30
// CHECK: > step
// CHECK-NEXT: sum () at {{.*}}stepping.c:21
// CHECK: > next
// CHECK-NEXT: {{^}}22
// CHECK-NEXT: > next
// CHECK-NEXT: {{^}}23
// CHECK-NEXT: > step
// CHECK-NEXT: square () at {{.*}}Inputs/square.c:5
// CHECK: > next
// CHECK-NEXT: {{^}}6 sink = product;
// CHECK-NEXT: > bt
// CHECK-NEXT: #0 square () at {{.*}}square.c:6
// CHECK-NEXT: #1 sum () at {{.*}}stepping.c:23
// CHECK-NEXT: #2 main () at {{.*}}stepping.c:30
// CHECK: Value returned is $1 = 9
// CHECK-NEXT: > next
// CHECK-NEXT: {{^}}24
// CHECK-NEXT: > next
// CHECK-NEXT: {{^}}22
// CHECK: Breakpoint 2, sum () at {{.*}}stepping.c:26
