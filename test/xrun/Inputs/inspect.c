#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Prints the process's mappings, and marks the one that holds `code`.
void show_mappings(unsigned long code) {
  char line[4096];
  unsigned long start, end;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx", &start, &end) == 2)
    printf("%s%s", start <= code && code < end ? "code: " : "", line);
}

// Names each caller from the map for perf, or else by its file. The map is then removed.
void show_callers(void) {
  char path[64], name[256];
  void *frames[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "r");
  unlink(path);
  if (!map) puts("no map");
  for (int index = 1, count = backtrace(frames, 64); map && index < count; index++) {
    unsigned long start, size, place = (unsigned long)frames[index] - 1;
    int is_found = 0;
    rewind(map);
    while (!is_found && fscanf(map, "%lx %lx %255[^\n]", &start, &size, name) == 3) is_found = place - start < size;
    Dl_info file;
    puts(is_found ? name : dladdr((void *)place, &file) ? basename(file.dli_fname) : "unknown");
  }
}
