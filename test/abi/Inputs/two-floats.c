#include <stdio.h>

struct point { float x, y; };
struct point swap_and_scale(struct point, float);

struct point scale(struct point point, float factor) {
  printf("swapped to %g %g, scaled by %g\n", point.x, point.y, factor);
  return (struct point){point.x * factor, point.y * factor};
}

int main(void) {
  struct point result = swap_and_scale((struct point){1.5f, 2.5f}, 4);
  printf("result %g %g\n", result.x, result.y);
}
