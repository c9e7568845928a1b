// What the drivers share: repeatable random numbers, words, and a checksum.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static inline uint32_t random_below(uint32_t bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 32) * bound >> 32;
}

// Small numbers are far more likely, as with the ranks of words in prose.
static inline uint32_t skewed_below(uint32_t bound) {
  return random_below(random_below(random_below(bound) + 1) + 1);
}

// Writes the word of this rank, of at most 32 letters, and returns its end.
static inline char *put_word(char *out, uint32_t rank) {
  static const char *const syllables[] = {"the", "an", "re", "in",  "ter", "o",  "con", "al", "ing", "de", "st",
                                          "er",  "ly", "mi", "pro", "ed",  "qu", "ven", "is", "ap",  "ul", "wh", "ock"};
  do {
    out = stpcpy(out, syllables[rank % COUNT(syllables)]);
    rank /= COUNT(syllables);
  } while (rank);
  return out;
}

static inline uint64_t checksum(uint64_t sum, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    sum = (sum ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u + 1;
  return sum;
}
