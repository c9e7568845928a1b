// Packs each corpus into frames with checksums, at fast and at thorough levels, and unpacks it.
#include "corpus.h"
#include "lz4frame.h"

static const struct { int level, rounds; } settings[] = {{-4, 12}, {0, 12}, {2, 4}, {6, 2}, {11, 1}};

int main(void) {
  LZ4F_dctx *context;
  REQUIRE(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
  for (const struct corpus *corpus = corpora; corpus < corpora + COUNT(corpora); corpus++) {
    size_t size = corpus->kilobytes * 1000;
    char *original = generate(corpus, size), *packed = malloc(2 * size), *unpacked = malloc(size);
    REQUIRE(packed && unpacked);
    for (size_t i = 0; i < COUNT(settings); i++) {
      LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = 1, .compressionLevel = settings[i].level};
      size_t packed_size = 0;
      for (int round = 0; round < settings[i].rounds; round++) {
        size_t taken = packed_size = LZ4F_compressFrame(packed, 2 * size, original, size, &preferences), made = size;
        REQUIRE(!LZ4F_isError(packed_size) && LZ4F_decompress(context, unpacked, &made, packed, &taken, NULL) == 0);
        REQUIRE(made == size && memcmp(original, unpacked, size) == 0);
      }
      printf("%s, level %d: %zu bytes, checksum %016lx\n", corpus->name, settings[i].level, packed_size,
             checksum(0, packed, packed_size));
    }
    free(original), free(packed), free(unpacked);
  }
}
