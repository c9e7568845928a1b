// Runs the kernel that its argument names, on data that stays in the first cache. The floats are small whole
// numbers, so their sum is the same in any order.
#include <stdio.h>
#include <string.h>

float dot_128(const float *, const float *, unsigned long), dot_256(const float *, const float *, unsigned long);
long search_128(const char *, char), search_256(const char *, char);

enum { FLOATS = 2048, BYTES = 16384, ROUNDS = 500000 };
static _Alignas(64) float a[FLOATS], b[FLOATS];
static _Alignas(64) char bytes[BYTES];

int main(int argc, char **argv) {
  for (int i = 0; i < FLOATS; i++)
    a[i] = i % 7, b[i] = i % 5 - 1;
  for (int i = 0; i < BYTES; i++)
    bytes[i] = i < BYTES - 64 ? i % 61 : 64 + i % 64;
  int is_dot = strstr(argv[1], "dot") != NULL, is_wide = strstr(argv[1], "256") != NULL;
  long total = 0;
  for (int round = 0; round < ROUNDS; round++)
    total += is_dot ? (long)(is_wide ? dot_256 : dot_128)(a, b, FLOATS - round % 4 * 8)
                    : (is_wide ? search_256 : search_128)(bytes, 64 + round % 64);
  printf("%ld\n", total);
}
