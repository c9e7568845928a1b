// Makes the calls that a file lists. Results go straight into the file, so they survive a crash.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct call {
  uint64_t entry, returned, words[11];
};

extern void (*const entries[])(uint64_t *words);

// Does the worst that a C function may.
void clobber_registers(void) {
  if ((uintptr_t)__builtin_frame_address(0) % 16)
    abort();
#ifdef __x86_64__
  __asm__ volatile(".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
                   "movabs $0x5a5a5a5a5a5a5a5a, %\\r\n"
                   ".endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                   "movq %rax, %xmm\\n\n"
                   ".endr");
#endif
}

int main(int argc, char **argv) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  int file = open(argv[1], O_RDWR);
  size_t size = lseek(file, 0, SEEK_END);
  struct call *calls = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  for (size_t i = 0; i < size / sizeof *calls; i++) {
    entries[calls[i].entry](calls[i].words);
    calls[i].returned = 1;
  }
}
