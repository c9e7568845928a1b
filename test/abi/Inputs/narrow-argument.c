#include <stdio.h>

void cut(int);

void show(int wide, unsigned char a, signed char b, unsigned short c, short d, _Bool e) {
  printf("%#x is cut to %d, %d, %d, %d and %d.\n", wide, a, b, c, d, e);
}

int main(void) {
  cut(0x1ff00);
  cut(0x10081);
}
