// Initializers, linkage, aliases, sections, constructors and destructors.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t -fcommon
// RUN: sh %S/../Inputs/agree.sh %clang %s %t -g -fvisibility=hidden -DLINKED

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct node { char tag; struct node *next; const char *name; union { int i; double d; } as; };
extern struct node last;
struct node first = {'a', &last, "first" + 1, {.i = -3}}, last = {'z', &first, "caf\xc3\xa9 \"\\;", {.d = 0.1}};
struct __attribute__((packed)) { char c; int *p; short s; } packed = {1, &first.as.i, -2};
struct { int count; short items[]; } flexible = {3, {4, 5, 6}};
union { char bytes[40]; max_align_t aligned; } buffer = {"room"};
int sparse[1000] = {[2] = 7, [900] = 9}, grid[3][4] = {{1}, {0, 2}}, *corner = &grid[1][1];
uintptr_t address = (uintptr_t)&sparse[900];
void *fixed = (void *)4096;
float reals[] = {0.1f, -0.0f, 1e-45f, __builtin_inff()};
_Alignas(256) char page[3];
int tentative;
__attribute__((used)) static int kept = 1;
__attribute__((section("numbers"))) int one = 1, two = 2;
extern int __start_numbers[] __attribute__((visibility("default"))), __stop_numbers[] __attribute__((visibility("default")));

__attribute__((weak)) int replaceable(void) { return 11; }
extern int missing(void) __attribute__((weak)), absent __attribute__((weak));
int doubled(int x) { return 2 * x; }
int synonym(int) __attribute__((alias("doubled")));
int weak_synonym(int) __attribute__((weak, alias("synonym")));
extern int same[1000] __attribute__((alias("sparse")));
int renamed(void) __asm__("other.name");
__attribute__((aligned(64), section(".text.own"))) int renamed(void) { return 12; }
int (*const functions[])(int) = {doubled, synonym, putchar};
extern inline __attribute__((gnu_inline)) int abs(int x) { return x < 0 ? -x : x; }

__attribute__((constructor)) static void plain(void) { puts("constructor"); }
__attribute__((constructor(2000))) static void later(void) { puts("constructor 2000"); }
__attribute__((constructor(300))) static void early(void) { puts("constructor 300"); }
__attribute__((destructor)) static void leave(void) { puts("destructor"); }
__attribute__((destructor(300))) static void leave_last(void) { puts("destructor 300"); }

int main(void) {
  printf("%c %s %s %d %g\n", first.next->tag, first.name, last.name, *packed.p, last.as.d);
  printf("%d %d %s %d %d %d %p\n", packed.s, flexible.items[2], buffer.bytes, same[2], *corner, *(int *)address, fixed);
  printf("%a %a %a %a\n", reals[0], reals[1], reals[2], reals[3]);
  char *volatile places[] = {page, buffer.bytes, (char *)renamed};
  printf("%d %d %d\n", (int)((uintptr_t)places[0] % 256), (int)((uintptr_t)places[1] % 16), (int)((uintptr_t)places[2] % 64));
#ifdef LINKED
  printf("%d\n", (int)(__stop_numbers - __start_numbers));
#endif
  printf("%d %d %d\n", tentative, missing ? missing() : -1, &absent != 0);
  printf("%d %d %d %d %d\n", replaceable(), weak_synonym(4), functions[1](5), renamed(), abs(first.as.i));
}
