// The library's half of join.sh.
#include <elf.h>
#include <stdlib.h>
#include <string.h>

extern char __ehdr_start[] __attribute__((visibility("hidden")));
extern Elf64_Dyn _DYNAMIC[];
int main(int, char **);

void join_placeholder(void) { abort(); }

int join_main(int count, char **arguments) { return main(count, arguments); }

// The dynamic linker has already turned the offsets among these into addresses.
static Elf64_Xword dynamic(int tag) {
  for (Elf64_Dyn *entry = _DYNAMIC; entry->d_tag; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

static void relocate(int table, int size, const char *name, char *address) {
  Elf64_Rela *relocations = (Elf64_Rela *)dynamic(table);
  Elf64_Sym *symbols = (Elf64_Sym *)dynamic(DT_SYMTAB);
  for (Elf64_Rela *at = relocations; at < relocations + dynamic(size) / sizeof *at; at++)
    if (!strcmp((char *)dynamic(DT_STRTAB) + symbols[ELF64_R_SYM(at->r_info)].st_name, name))
      *(char **)(__ehdr_start + at->r_offset) = address + at->r_addend;
}

void join_bind(const char *name, char *address) {
  relocate(DT_RELA, DT_RELASZ, name, address);
  relocate(DT_JMPREL, DT_PLTRELSZ, name, address);
}
