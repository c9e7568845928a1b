// Compresses each corpus with small and large blocks, and decompresses it in both ways.
#include "bzlib.h"
#include "corpus.h"

// A low work factor makes the sorter use its fallback algorithm.
static const struct { int block_size, work_factor, saves_memory; } settings[] = {{9, 30, 0}, {4, 30, 0}, {1, 1, 1}};

int main(void) {
  for (const struct corpus *corpus = corpora; corpus < corpora + COUNT(corpora); corpus++) {
    unsigned size = corpus->kilobytes * 1000;
    char *original = generate(corpus, size), *packed = malloc(2 * size), *unpacked = malloc(size);
    REQUIRE(packed && unpacked);
    for (size_t i = 0; i < COUNT(settings); i++) {
      unsigned packed_size = 2 * size, unpacked_size = size;
      REQUIRE(BZ2_bzBuffToBuffCompress(packed, &packed_size, original, size, settings[i].block_size, 0,
                                       settings[i].work_factor) == BZ_OK);
      REQUIRE(BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_size, packed, packed_size, settings[i].saves_memory,
                                         0) == BZ_OK);
      REQUIRE(unpacked_size == size && memcmp(original, unpacked, size) == 0);
      printf("%s, setting %zu: %u bytes, checksum %016lx\n", corpus->name, i, packed_size,
             checksum(0, packed, packed_size));
    }
    free(original), free(packed), free(unpacked);
  }
}
