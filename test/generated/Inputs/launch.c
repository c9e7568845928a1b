// launch LIBRARY FUNCTION: runs one program of a library that the harness cannot load itself.
#include <dlfcn.h>

int main(int count, char **arguments) {
  int (*entry)(void) = dlsym(dlopen(arguments[1], RTLD_NOW), arguments[2]);
  return entry();
}
