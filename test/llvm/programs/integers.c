// Wide integers, bit-fields and the builtins that count, rotate and check for overflow.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))
typedef __int128 s128;
typedef unsigned __int128 u128;

static void show(const char *what, u128 x) { printf("%s %016lx%016lx\n", what, (uint64_t)(x >> 64), (uint64_t)x); }

s128 samples[] = {1, -7, INT64_MAX, (s128)INT64_MIN * 3, (s128)0x123456789abcdef << 60 | 0xfed, ~(u128)0 >> 1};

OPAQUE void wide(s128 a, s128 b, unsigned count) {
  show("sum", (u128)a + b), show("difference", (u128)a - b), show("product", (u128)a * b);
  show("quotient", a / b), show("remainder", a % b), show("unsigned", (u128)a / b ^ (u128)a % b);
  show("left", (u128)a << count), show("right", a >> count), show("logical", (u128)a >> count);
  show("signed product", (s128)(int64_t)a * (int64_t)b), show("high", (u128)(uint64_t)a * (uint64_t)b >> 64);
  show("from float", (s128)((double)a / 3)), show("from unsigned", (u128)((float)(u128)a / 4));
  s128 exact;
  printf("%d%d%d%d %d %d\n", a < b, a >= b, (u128)a < b, a == b, __builtin_mul_overflow(a, b, &exact),
         __builtin_add_overflow(a, b, &exact));
}

struct __attribute__((packed)) fields {
  unsigned a : 3;
  long b : 37;
  unsigned long c : 59;
  int d : 5;
  u128 e : 100;
  _Bool f : 1;
};
struct three { char tag; int value : 24; };
struct fields initial = {5, -12345678, 0x123456789abcdef, -3, (u128)77 << 70, 1};

OPAQUE void step(struct fields *s, struct three *t) {
  s->a += 3, s->b *= -5, s->c ^= s->c >> 7, s->d -= s->a, s->e = s->e * 3 + s->c, s->f = !s->f;
  t->value = t->value * 131 + s->d, t->tag++;
}

OPAQUE void builtins(uint64_t x, unsigned n) {
  int narrow;
  unsigned char byte;
  long word;
  printf("%d %d %d %d %d ", __builtin_clzl(x | 1), __builtin_ctz(x | 256), __builtin_popcountl(x),
         __builtin_parityl(x), __builtin_ffsl(x));
  printf("%lx %x %lx %x ", __builtin_bswap64(x), __builtin_bswap16(x), __builtin_rotateleft64(x, n),
         __builtin_bitreverse32(x));
  printf("%d", __builtin_add_overflow((int)x, n, &narrow));
  printf("%d", __builtin_mul_overflow((signed char)x, n, &byte));
  printf("%d", __builtin_sub_overflow(x, (long)-n, &word));
  printf(" %d %d %ld %d ", narrow, byte, word, __builtin_elementwise_add_sat((int)x, (int)(n << 26)));
  printf("%d %lx\n", ((long)x > n) - ((long)x < n), x << 9 | (uint64_t)n * 0x9e3779b97f4a7c15 >> 55);
}

OPAQUE _BitInt(21) odd(_BitInt(21) a, unsigned _BitInt(7) b) { return a / 3 - b; }

OPAQUE uint64_t load_five(const void *from) {
  uint64_t x = 0;
  memcpy(&x, from, 5);
  return x;
}

int main(void) {
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 6; j++) wide(samples[i], samples[j], (i * 6 + j) * 32 % 127);
  struct three t = {1, -2};
  for (int i = 0; i < 5; i++) {
    step(&initial, &t);
    printf("%u %ld %lx %d %d %d %d ", initial.a, (long)initial.b, (long)initial.c, initial.d, initial.f, t.tag, t.value);
    show("e", initial.e);
    builtins(samples[i], i * 17 + 3);
    printf("%d %lx\n", (int)odd(-100000 * i, 100 + i), load_five(&samples[i]));
  }
}
