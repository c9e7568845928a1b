// Inputs for the compressors, from very compressible to not at all.
#pragma once

#include "workload.h"

// Each writes one piece of at most this many bytes, and returns its end.
enum { LONGEST_PIECE = 1024 };

static char *put_sentence(char *out) {
  for (int words = 3 + random_below(20); words; words--) {
    out = put_word(out, skewed_below(9000));
    out = stpcpy(out, words == 1 ? ".\n" : random_below(9) ? " " : ", ");
  }
  return out;
}

static char *put_log_line(char *out) {
  static unsigned time = 1700000000;
  time += skewed_below(30);
  out += sprintf(out, "%u worker-%u GET /", time, skewed_below(40));
  out = put_word(out, skewed_below(300));
  unsigned status = random_below(12) ? 200 : 404;
  return out + sprintf(out, "/index.html status=%u bytes=%u\n", status, skewed_below(90000));
}

static char *put_record(char *out) {
  static struct { uint32_t id; int16_t samples[6]; uint64_t flags; } record;
  record.id++;
  record.samples[random_below(6)] += (int)skewed_below(600) - 75;
  record.flags ^= random_below(8) ? 0 : 1ull << random_below(64);
  memcpy(out, &record, sizeof record);
  return out + sizeof record;
}

static char *put_pixel_run(char *out) {
  size_t length = 1 + skewed_below(400);
  memset(out, skewed_below(256), length);
  return out + length;
}

static char *put_noise(char *out) {
  *out = (char)random_below(256);
  return out + 1;
}

static const struct corpus {
  const char *name;
  char *(*put_piece)(char *);
  size_t kilobytes;
} corpora[] = {
    {"prose", put_sentence, 1000},  {"log", put_log_line, 800}, {"records", put_record, 600},
    {"pixels", put_pixel_run, 600}, {"noise", put_noise, 150},
};

static char *generate(const struct corpus *corpus, size_t size) {
  char *bytes = malloc(size + LONGEST_PIECE);
  REQUIRE(bytes);
  for (char *end = bytes; end < bytes + size;)
    end = corpus->put_piece(end);
  return bytes;
}
