// Deflates each corpus at several levels and with each strategy, and inflates it again in pieces.
#include "corpus.h"
#include "zlib.h"

enum { RAW = -15, ZLIB = 15, GZIP = 31, PIECE = 16384 };

static const struct { int level, strategy, format; } settings[] = {
    {0, Z_DEFAULT_STRATEGY, GZIP}, {1, Z_DEFAULT_STRATEGY, ZLIB}, {3, Z_DEFAULT_STRATEGY, RAW},
    {6, Z_DEFAULT_STRATEGY, GZIP}, {8, Z_DEFAULT_STRATEGY, ZLIB}, {5, Z_FILTERED, ZLIB},
    {6, Z_RLE, GZIP},              {6, Z_HUFFMAN_ONLY, RAW},      {4, Z_FIXED, ZLIB},
};

static void run_to_end(int (*step)(z_stream *, int), z_stream *stream, int flush) {
  int status;
  do {
    stream->avail_out = PIECE;
    status = step(stream, flush);
  } while (status == Z_OK);
  REQUIRE(status == Z_STREAM_END);
}

int main(void) {
  for (const struct corpus *corpus = corpora; corpus < corpora + COUNT(corpora); corpus++) {
    size_t size = corpus->kilobytes * 1500;
    Bytef *original = (Bytef *)generate(corpus, size);
    Bytef *packed = malloc(2 * size), *unpacked = malloc(size + PIECE);
    REQUIRE(packed && unpacked);
    for (size_t i = 0; i < COUNT(settings); i++) {
      z_stream in = {.next_in = original, .avail_in = size, .next_out = packed};
      REQUIRE(deflateInit2(&in, settings[i].level, Z_DEFLATED, settings[i].format, 8, settings[i].strategy) == Z_OK);
      run_to_end(deflate, &in, Z_FINISH);
      REQUIRE(deflateEnd(&in) == Z_OK);

      // Data is read more often than it is written.
      for (int reads = 0; reads < 2; reads++) {
        z_stream out = {.next_in = packed, .avail_in = in.total_out, .next_out = unpacked};
        REQUIRE(inflateInit2(&out, settings[i].format) == Z_OK);
        run_to_end(inflate, &out, Z_NO_FLUSH);
        REQUIRE(inflateEnd(&out) == Z_OK);
        REQUIRE(out.total_out == size && memcmp(original, unpacked, size) == 0);
      }
      printf("%s, setting %zu: %lu bytes, crc %08lx, adler %08lx\n", corpus->name, i, in.total_out,
             crc32(0, packed, in.total_out), adler32(1, packed, in.total_out));
    }
    free(original), free(packed), free(unpacked);
  }
}
