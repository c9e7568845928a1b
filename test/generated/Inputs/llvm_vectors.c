// Runs each case on the same bytes, and prints what it stores.
#include <stdio.h>
#include <string.h>

extern const int count;
extern void (*const cases[])(const unsigned char *, unsigned char *);

int main(void) {
  static unsigned char in[1024], out[512];
  unsigned state = 1;
  for (unsigned i = 0; i < sizeof in; i++) {
    state = state * 1664525 + 1013904223;
    in[i] = i / 64 % 4 == 3 ? -(state >> 31) : state >> 24;
  }
  for (int number = 0; number < count; number++) {
    memset(out, 0xa5, sizeof out);
    cases[number](in, out);
    unsigned end = sizeof out;
    while (end > 0 && out[end - 1] == 0xa5)
      end--;
    for (unsigned i = 0; i < end; i++)
      printf("%02x", out[i]);
    printf("\n");
  }
}
