// Runs each function that widths.sh generates on edge cases and random operands, and prints a hash.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 40, ROUNDS = 600 };

extern const struct {
  const char *name;
  void (*run)(unsigned char *out, unsigned char *a, unsigned char *b, unsigned char *c);
} operations[];

static uint64_t state = 1;

static unsigned next(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 33;
}

// Runs of equal bits, which end near the width or a limb's edge as often as not.
static void fill(unsigned char *bytes, unsigned width) {
  unsigned edges[] = {0, 1, width - 1, width, 63, 64, next() % width, width / 2};
  unsigned edge = edges[next() % 8], below = next() % 3, above = next() % 3;
  memset(bytes, 0, BYTES);
  for (unsigned bit = 0; bit < width; bit++) {
    unsigned kind = bit < edge ? below : above;
    bytes[bit / 8] |= (kind == 2 ? next() & 1 : kind) << bit % 8;
  }
  // A load must not look past its own bytes.
  memset(bytes + (width + 7) / 8, 0x5a, BYTES - (width + 7) / 8);
}

int main(void) {
  for (int index = 0; operations[index].name; index++) {
    const char *name = operations[index].name;
    unsigned width = atoi(strrchr(name, 'i') + 1);
    uint64_t hash = 0;
    for (int round = 0; round < ROUNDS; round++) {
      unsigned char out[BYTES], a[BYTES], b[BYTES], c[BYTES];
      fill(a, width), fill(b, width), fill(c, width);
      memset(out, 0xa5, BYTES);
      operations[index].run(out, a, b, c);
      for (int byte = 0; byte < BYTES; byte++) hash = (hash ^ out[byte]) * 1099511628211u;
    }
    printf("%s %016llx\n", name, (unsigned long long)hash);
  }
}
