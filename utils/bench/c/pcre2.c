// Finds every match of a few patterns in prose and in a log, by backtracking and with the other matcher.
#include "corpus.h"
#include "pcre2.h"

static const struct { const char *text; uint32_t options; } patterns[] = {
    {"\\b(\\w+)ing\\b", 0},
    {"(?:the|con|pro)+\\w*?ly[,.]", PCRE2_CASELESS},
    {"^(\\d+) worker-(\\d\\d) GET (/[a-z]+)+\\.html status=4\\d\\d", PCRE2_MULTILINE},
    {"\\p{Ll}{9,}(?=\\s+\\p{L}{1,3}\\b)", PCRE2_UTF | PCRE2_UCP},
    {"[^aeiou\\s]{3}.*\\n", 0},
    {"(?<=, )(?:[a-m]+|[n-z]+){2,4} ", 0},
};

int main(void) {
  for (const struct corpus *corpus = corpora; corpus < corpora + 2; corpus++) {
    size_t size = corpus->kilobytes * 1500;
    PCRE2_SPTR subject = (PCRE2_SPTR)generate(corpus, size);
    for (size_t i = 0; i < COUNT(patterns); i++) {
      int error, workspace[400];
      size_t offset;
      pcre2_code *code =
          pcre2_compile((PCRE2_SPTR)patterns[i].text, PCRE2_ZERO_TERMINATED, patterns[i].options, &error, &offset, NULL);
      REQUIRE(code);
      pcre2_match_data *data = pcre2_match_data_create(40, NULL);
      size_t *found = pcre2_get_ovector_pointer(data), count = 0;
      uint64_t sum = 0;
      for (size_t at = 0; pcre2_match(code, subject, size, at, PCRE2_NO_UTF_CHECK, data, NULL) > 0; at = found[1])
        count++, sum = checksum(sum, found, 2 * sizeof *found);
      for (size_t at = 0; pcre2_dfa_match(code, subject, size / 3, at, PCRE2_NO_UTF_CHECK, data, NULL, workspace,
                                          COUNT(workspace)) >= 0; at = found[1])
        count++, sum = checksum(sum, found, 2 * sizeof *found);
      printf("%s, pattern %zu: %zu matches, checksum %016lx\n", corpus->name, i, count, sum);
      pcre2_match_data_free(data), pcre2_code_free(code);
    }
  }
}
