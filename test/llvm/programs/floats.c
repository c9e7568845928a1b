// Complex numbers, pairs of floats, classification and the math builtins.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t
// RUN: sh %S/../Inputs/agree.sh %clang %s %t -fno-math-errno -g

#include <complex.h>
#include <math.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))
typedef struct { float x, y; } pair;
typedef struct { float x, y, z; } triple;
typedef float lanes __attribute__((vector_size(16)));
typedef short shorts __attribute__((vector_size(16)));

OPAQUE pair add(pair a, pair b) { return (pair){a.x + b.x, a.y + b.y}; }
OPAQUE pair flip(pair a, int really) { return really ? (pair){a.y, -a.x} : a; }
OPAQUE triple scale(triple a, float by) { return (triple){a.x * by + 1, a.y * by + 1, a.z * by}; }
OPAQUE float complex spin(float complex a, float complex b) { return a * b + conjf(a); }
OPAQUE double complex ratio(double complex a, double complex b) { return a / b - a * b; }

lanes table = {1.5f, -2, 0, 8};
shorts counts = {1, 2, 3, -4, 5, 6, 7, 8};

OPAQUE void vectors(int index) {
  table = __builtin_shufflevector(table, table * 2, 5, 0, 7, 2) + table[index];
  counts = (counts << 2) + (counts > 3) + (shorts)table;
  counts[index] = 9;
}

OPAQUE void classify(double x) {
  printf("%d%d%d%d%d %d ", !!isnan(x), !!isinf(x), !!isfinite(x), !!isnormal(x), !!signbit(x), fpclassify(x));
  printf("%d%d%d ", __builtin_isfpclass(x, 0x90), __builtin_isfpclass((float)x, 0x26), __builtin_isfpclass(x, 0x301));
  printf("%d%d%d%d ", x < 1, islessgreater(x, 1), isunordered(x, 1), !(x >= 1));
  if (isnan(x)) return (void)puts("");
  printf("%a %a ", __builtin_elementwise_minimum(x, 0.0), __builtin_elementwise_maximum(x, -0.0));
  printf("%a %a %a %a\n", fabs(x), copysign(2, x), fmin(x, 3), fmaxf(x, -3));
}

OPAQUE void math(double x, int n) {
  int exponent;
  double whole, fraction = modf(x, &whole), mantissa = frexp(x, &exponent);
  printf("%g %g %g %g %g %ld %ld ", floor(x), ceilf(x), trunc(x), round(x), rint(x), lround(x), lrintf(x));
  printf("%g %g %g %g %g %g ", sqrt(fabs(x)), fmod(x, 0.7), pow(1.5, x), fma(x, x, 1), sin(x) * cos(x), exp2f(x));
  printf("%g %g %g %d %g %g ", whole, fraction, mantissa, exponent, ldexp(x, n), __builtin_powi(x, n));
  printf("%lu %g %d\n", (unsigned long)(fabs(x) * 4e18), (float)(unsigned long)-n, (signed char)x);
}

double specials[] = {0.0, -0.0, 1, -2.5, 5e-324, -1e-310, 1e300, INFINITY, -INFINITY, NAN};

int main(void) {
  pair p = {1, 2};
  triple t = {1, 2, 3};
  float complex c = 1 + 2 * I;
  for (int i = 0; i < 4; i++) {
    p = flip(add(p, (pair){i, 0.5f}), i & 1), t = scale(t, 1.25f), c = spin(c, 0.5f - I);
    double complex d = ratio(c, 2 + i * I);
    vectors(i);
    printf("%g %g, %g %g %g, %g %g, %g %g\n", p.x, p.y, t.x, t.y, t.z, crealf(c), cimagf(c), creal(d), cimag(d));
    printf("%g %g %d %d\n", table[0], table[3], counts[1], counts[7]);
    math(i * 1.75 - 2.5, i);
  }
  for (int i = 0; i < 10; i++) classify(specials[i]);
}
