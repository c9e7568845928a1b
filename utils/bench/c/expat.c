// Parses a document with entities and namespaces, in pieces of several sizes, with and without namespace processing.
#include "corpus.h"
#include "expat.h"

static char *put_element(char *out, int depth) {
  char name[40];
  *put_word(stpcpy(name, random_below(4) ? "" : "n:"), skewed_below(200)) = 0;
  out += sprintf(out, "<%s", name);
  for (int attribute = random_below(4); attribute; attribute--) {
    out = put_word(out + sprintf(out, " a%d='", attribute), skewed_below(5000));
    out = stpcpy(out, random_below(6) ? "'" : " &amp; &#233;'");
  }
  *out++ = '>';
  for (int child = depth ? 1 + random_below(4) : 0; child; child--)
    out = random_below(3) ? put_element(out, depth - 1) : stpcpy(put_sentence(out), random_below(5) ? "" : "&by;<!-- é -->");
  return out + sprintf(out, "</%s>\n", name);
}

static void start(void *count, const char *name, const char **attributes) {
  for (*(uint64_t *)count += name[1]; *attributes; attributes += 2)
    *(uint64_t *)count += strlen(attributes[1]);
}

static void text(void *count, const char *characters, int length) { *(uint64_t *)count += length; }

int main(void) {
  char *document = malloc(8 << 20);
  REQUIRE(document);
  char *end = stpcpy(document, "<!DOCTYPE all [<!ENTITY by '<b>someone</b>'>]><all xmlns:n='urn:n'>");
  while (end < document + (4 << 20))
    end = put_element(end, 5);
  end = stpcpy(end, "</all>");
  for (int round = 0; round < 24; round++) {
    uint64_t count = 0;
    XML_Parser parser = round % 2 ? XML_ParserCreateNS(NULL, '|') : XML_ParserCreate(NULL);
    XML_SetHashSalt(parser, 1);
    XML_SetUserData(parser, &count);
    XML_SetStartElementHandler(parser, start);
    XML_SetCharacterDataHandler(parser, text);
    for (char *at = document; at < end;) {
      int size = end - at < 256 << round / 2 ? end - at : 256 << round / 2;
      at += size;
      REQUIRE(XML_Parse(parser, at - size, size, at == end) == XML_STATUS_OK);
    }
    printf("round %d: %lu\n", round, count);
    XML_ParserFree(parser);
  }
}
