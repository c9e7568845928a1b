// Computed goto, setjmp, switches, variable-length arrays and empty assembly.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t
// RUN: sh %S/../Inputs/agree.sh %clang %s %t -g

#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

OPAQUE long interpret(const char *code) {
  static void *const handlers[] = {&&add, &&twice, &&swap, &&stop};
  long a = 1, b = 2, held;
  goto *handlers[*code++ - '0'];
add:
  a += b;
  goto *handlers[*code++ - '0'];
twice:
  b *= 2;
  goto *handlers[*code++ - '0'];
swap:
  held = a, a = b, b = held;
  goto *handlers[*code++ - '0'];
stop:
  return a * 1000 + b;
}

OPAQUE int relative(int which, int x) {
  static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
  goto *(&&first + distances[which]);
first:
  x += 3;
second:
  x *= 5;
third:
  return x;
}

static jmp_buf escape;
OPAQUE static void descend(int depth) {
  if (depth == 0) longjmp(escape, 7);
  descend(depth - 1);
  puts("never");
}

OPAQUE int retry(int base) {
  volatile int tries = 0;
  int kept = base * 3;
  if (setjmp(escape)) puts("back");
  if (++tries < 4) descend(tries);
  return kept + tries;
}

OPAQUE const char *name(int day) {
  switch (day) {
  case 0: return "zero";
  case 1: return "one";
  case 2: case 3: return "few";
  case 4: return "four";
  case 5: return "five";
  default: return "many";
  }
}

OPAQUE int sparse(long key, int x) {
  switch (key) {
  case -1: case 1000: case 1L << 40: x++; break;
  case 3 ... 5: x += printf("range "); break;
  case 7: case 9: break;
  default: x = -x;
  }
  return x;
}

OPAQUE long grids(int n) {
  long total = 0;
  char *kept = alloca(n);
  memset(kept, 2, n);
  for (int round = 0; round < 20000; round++) {
    int grid[n][n + round % 3];
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) grid[i][j] = i * j + round;
    __asm__ volatile("" : : "r"(grid) : "memory");
    total += grid[n - 1][round % n] + kept[round % n];
  }
  return total;
}

OPAQUE long hidden(int a, long b, double c) {
  long widened;
  __asm__("" : "+r"(a), "+g"(b), "+x"(c));
  __asm__("" : "=g"(widened) : "0"(b));
  if (__builtin_expect(a > 100, 0)) __builtin_trap();
  __builtin_assume(a >= 0);
  __builtin_prefetch(__builtin_assume_aligned(escape, 8));
  return a + widened + c + __builtin_constant_p(a);
}

int main(void) {
  printf("%ld %d %ld\n", interpret("0120112003"), retry(5), grids(16));
  for (int i = 0; i < 7; i++) printf("%s %d %d\n", name(i), relative(i % 3, i), sparse(i * 2 - 1, i));
  printf("%d %ld\n", sparse(1L << 40, 1), hidden(1, 20, 300));
}
