// Runs each translated form beside its raw twin, on every triple of edge values.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct form {
  const char *text;
  void (*run)(const uint64_t *registers, uint64_t *memory);
};
extern const struct form translated[], raw[];

static const uint64_t edges[] = {
    0, 1, 8, 33, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0x7fffffff, 0x80000000, 0x100000001,
    INT64_MAX, INT64_MIN, UINT64_MAX, 0x8badf00dcafe1290,
};
enum { EDGES = sizeof edges / sizeof *edges };

static int agrees(int form, uint64_t a, uint64_t b, uint64_t c) {
  uint64_t registers[] = {a, b, c, ~a ^ c}, memory[8], outcomes[2][8];
  for (int side = 0; side < 2; side++) {
    memcpy(memory, (uint64_t[8]){b, c}, sizeof memory);
    (side ? raw : translated)[form].run(registers, memory);
    memcpy(outcomes[side], memory, sizeof memory);
  }
  for (int word = 0; word < 8; word++)
    if (outcomes[0][word] != outcomes[1][word]) {
      printf("%s: from %lx %lx %lx, word %d is %lx, not %lx\n", raw[form].text, a, b, c, word,
             outcomes[0][word], outcomes[1][word]);
      return 0;
    }
  return 1;
}

int main(void) {
  int forms = 0, failures = 0;
  for (; raw[forms].text; forms++)
    for (int i = 0; i < EDGES * EDGES * EDGES; i++)
      if (!agrees(forms, edges[i % EDGES], edges[i / EDGES % EDGES], edges[i / EDGES / EDGES])) {
        failures++;
        break;
      }
  printf("%d forms, %d differ\n", forms, failures);
}
