// Imported code and clang's own call each other with every kind of argument and result.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t

#include <stdarg.h>
#include <stdio.h>

typedef __int128 wide;
typedef struct { long a, b, c; } big;
typedef struct __attribute__((aligned(32))) { long a, b, c; } aligned;
typedef struct { char a, b, c; } tiny;
typedef struct { char bytes[13]; } uneven;
typedef struct { double d; int i; } mixed;
typedef struct { float a, b, c, d; } quad;
typedef struct { float x, y; } pair;

int narrow(signed char a, unsigned char b, short c, _Bool d);
signed char negate(int x);
wide split(int a, int b, int c, int d, int e, wide f, int g, wide h, int i);
big rotate(int skew, big x, aligned y, int last);
tiny bump(tiny t, uneven u);
mixed blend(quad q, mixed m);
pair crowd(pair a, pair b, pair c, pair d, pair e, pair f, pair g, pair h, pair i, _Complex float j, float k);
double gather(const char *kinds, ...);
int unprototyped();

#if SIDE
int narrow(signed char a, unsigned char b, short c, _Bool d) { return a * 1000000 + b * 1000 + c + d; }
signed char negate(int x) { return -x; }
wide split(int a, int b, int c, int d, int e, wide f, int g, wide h, int i) { return f * (a + b + c + d + e) + h * g + i; }
big rotate(int skew, big x, aligned y, int last) {
  x.a += skew + (unsigned long)&y % 32;
  return (big){x.b + y.a, x.c + y.c, x.a * last};
}
tiny bump(tiny t, uneven u) { return (tiny){t.b + u.bytes[0], t.c + u.bytes[12], t.a}; }
mixed blend(quad q, mixed m) { return (mixed){q.a * q.d + m.d, q.b - q.c + m.i}; }
pair crowd(pair a, pair b, pair c, pair d, pair e, pair f, pair g, pair h, pair i, _Complex float j, float k) {
  return (pair){a.x + h.y + i.x * __real__ j, i.y * __imag__ j + k};
}
int unprototyped(int a, double b) { return a * b; }

static double sum(const char *kinds, va_list list) {
  double total = 0;
  for (; *kinds; kinds++) {
    total *= 2;
    switch (*kinds) {
    case 'i': total += va_arg(list, int); break;
    case 'd': total += va_arg(list, double); break;
    case 'w': total += va_arg(list, wide) >> 60; break;
    case 'b': total += va_arg(list, big).c; break;
    case 't': total += va_arg(list, tiny).c; break;
    case 'm': total += va_arg(list, mixed).i; break;
    case 'p': total += va_arg(list, pair).y; break;
    }
  }
  return total;
}

double gather(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  double total = sum(kinds, list) + sum(kinds, copy);
  va_end(list), va_end(copy);
  return total;
}
#else
int main(void) {
  volatile int noise = 0x12345680;
  big b = {1, 2, 3};
  tiny t = {4, 5, 6};
  pair p = {1.5f, -2};
  wide w = (wide)7 << 64 | 9;
  printf("%d %d %d\n", narrow(noise, noise, noise << 8, noise), negate(noise + 1), unprototyped(3, 2.5));
  wide s = split(1, 2, 3, 4, 5, w, 6, -w * 5, 8);
  printf("%lx %lx\n", (long)(s >> 64), (long)s);
  big r = rotate(10, b, (aligned){7, 8, 9}, 3);
  printf("%ld %ld %ld, %ld\n", r.a, r.b, r.c, b.a);
  tiny u = bump(t, (uneven){"abcdefghijklm"});
  mixed m = blend((quad){1, 2, 3, 4}, (mixed){0.5, 7});
  pair c = crowd(p, p, p, p, p, p, p, (pair){3, 4}, (pair){5, 6}, 7 + 8.0fi, 9);
  printf("%d %d %d, %g %d, %g %g\n", u.a, u.b, u.c, m.d, m.i, c.x, c.y);
  printf("%g\n", gather("idbtmp", 1, 2.5, b, t, m, p));
  printf("%g\n", gather("wiiwiwdddddddddp", w, 1, 2, w * 2, 3, w * 3, 1., 2., 3., 4., 5., 6., 7., 8., 9., p));
}
#endif
