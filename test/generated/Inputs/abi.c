// Support for the generated signatures. It is compiled apart, so that no compiler sees through it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void expect(int64_t number, uint64_t actual, uint64_t expected) {
  if ((uintptr_t)__builtin_frame_address(0) % 16) {
    fprintf(stderr, "check %ld: the stack is misaligned\n", number);
    exit(1);
  }
  if (actual != expected) {
    fprintf(stderr, "check %ld: %#lx instead of %#lx\n", number, actual, expected);
    exit(1);
  }
}

uint64_t opaque(uint64_t bits) { return bits; }

void scribble(void *bytes, uint64_t size) { memset(bytes, 0xa5, size); }

// Memory that ends at an unreadable page, so that touching a byte too many is fatal.
void *before_guard(uint64_t size) {
  size_t page = getpagesize(), span = (size / page + 1) * page;
  char *start = mmap(NULL, span + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + span, page, PROT_NONE);
  scribble(start, span);
  return start + span - size;
}
