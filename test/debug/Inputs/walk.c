#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

struct frame {
  struct frame *outer;
  void *return_address;
};

long crowded(long, long, long, long, long, long, long, long);

long walk(void) {
  Dl_info caller;
  struct frame *frame = __builtin_frame_address(0);
  for (; dladdr(frame->return_address, &caller) && caller.dli_sname; frame = frame->outer) {
    puts(caller.dli_sname);
    if (!strcmp(caller.dli_sname, "main")) break;
  }
  return 20;
}

int main(void) { printf("result %ld\n", crowded(1, 2, 3, 4, 5, 6, 7, 8)); }
