#include <stdio.h>

struct pair { long low, high; };
void show_in_lir(long, long, long, long, long, struct pair, long), call_c(void);

void show_in_c(long a, long b, long c, long d, long e, struct pair pair, long last) {
  printf("from LIR: %ld %ld %ld %ld %ld {%ld %ld} %ld\n", a, b, c, d, e, pair.low, pair.high, last);
}

int main(void) {
  show_in_lir(1, 2, 3, 4, 5, (struct pair){6, 7}, 8);
  call_c();
}
