// Loops that clang vectorizes, and vectors that cross between imported code and clang's own.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t
// RUN: %clang -O2 -DSIDE=0 -S -emit-llvm %s -o - | grep -c llvm.vector.reduce

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

typedef int32_t ints __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(16)));
typedef int16_t shorts __attribute__((vector_size(8)));
typedef struct { ints only; } one;
typedef struct { ints first; doubles second; } two;
typedef struct { int tag; ints lanes; } mixed;

typedef struct { ints rows[3]; } matrix;
typedef struct { shorts rows[2]; } narrow;

ints overflowing(matrix, matrix, matrix, narrow);
ints eleven(ints, ints, double, ints, ints, ints, ints, ints, float, ints, ints);
one wrapped(one, shorts);
two swapped(two, mixed);
shorts halved(shorts);
doubles gathered(int count, ...);
void loops(int count);

#if SIDE == 0
ints eleven(ints a, ints b, double c, ints d, ints e, ints f, ints g, ints h, float i, ints j, ints k) {
  return a + b * 2 + (int)c + d * 3 + e * 5 + f * 7 + g * 11 + h * 13 + (int)i + j * 17 + k * 19;
}
one wrapped(one x, shorts y) { return (one){x.only - __builtin_convertvector(y, ints)}; }
two swapped(two x, mixed y) { return (two){(ints)x.second + y.tag, (doubles)(x.first ^ y.lanes)}; }
ints overflowing(matrix a, matrix b, matrix c, narrow d) {
  return a.rows[0] + b.rows[2] * 3 + c.rows[0] * 5 + c.rows[2] * 7 + __builtin_convertvector(d.rows[1], ints);
}
shorts halved(shorts x) { return x >> 1; }

doubles gathered(int count, ...) {
  va_list list;
  va_start(list, count);
  doubles sum = {0};
  while (count--)
    sum = sum * 2 + va_arg(list, doubles);
  va_end(list);
  return sum;
}

#define EACH for (int i = 0; i < count; i++)
enum { MOST = 200 };
uint8_t bytes[MOST];
int16_t halves[MOST];
int32_t words[2 * MOST];
uint64_t longs[MOST];
float floats[MOST];
double reals[MOST];

__attribute__((noinline)) int find(uint8_t wanted) {
  for (int i = 0; i < 192; i++)
    if (bytes[i] == wanted)
      return i;
  return -1;
}

void loops(int count) {
  EACH bytes[i] = i * 37 + 11;
  EACH halves[i] = (bytes[i] - 100) * 300;
  EACH words[2 * i] = halves[i] / 7, words[2 * i + 1] = bytes[i] << (i & 15);
  EACH longs[i] = (uint64_t)words[i] * 0x9e3779b97f4a7c15u >> 3;
  EACH floats[i] = words[count - i] * 0.25f;
  EACH reals[i] = floats[i] < 0 ? -floats[i] : (uint32_t)longs[i];
  EACH bytes[i] = bytes[i] + 90 > 255 ? 255 : bytes[i] + 90;
  EACH halves[i] ^= (int)floats[i];
  long sum = 0, large = 0;
  int least = 0, bits = 0, last = -1;
  uint64_t mixed = 0;
  EACH sum += halves[i] * bytes[i];
  EACH least = words[i] < least ? words[i] : least;
  EACH bits += __builtin_popcount(words[i]);
  EACH mixed ^= longs[i] << 9 | longs[i] >> 55;
  EACH large += reals[i] > 1e9;
  EACH last = bytes[i] == 255 ? i : last;
  printf("%ld %d %d %lx %ld %d %d\n", sum, least, bits, mixed, large, last, find(bytes[count / 2]));
}
#else
static void show(ints x) { printf("%d %d %d %d\n", x[0], x[1], x[2], x[3]); }

int main(void) {
  ints x = {1, -2, 30, 400};
  doubles y = {1.5, -2.25};
  shorts z = {-7, 8, 900, -32768};
  show(eleven(x, x + 1, 2, x + 3, x + 4, x + 5, x + 6, x + 7, 8, x + 9, x + 10));
  matrix m = {{x, x + 1, x * x}};
  show(overflowing(m, m, (matrix){{x + 5, x, -x}}, (narrow){{z, z + 1}}));
  show(wrapped((one){x}, halved(z)).only);
  two both = swapped((two){x, y}, (mixed){3, x * x});
  show(both.first);
  show((ints)both.second);
  show((ints)gathered(10, y, y + 1, y + 2, y + 3, y + 4, y + 5, y + 6, y + 7, y + 8, y + 9));
  for (int count = 0; count < 200; count += 33)
    loops(count);
}
#endif
