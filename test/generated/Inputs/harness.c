// Makes the calls that a file lists. Results go straight into the file, so they survive a crash.
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct call {
  uint64_t entry, returned, words[11];
};

extern void (*const entries[])(uint64_t *words);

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
