struct mixed { int count; float scale; double offset; };
struct triple { long a, b, c; };
struct __attribute__((packed)) wire { char kind; int value; };

// The struct takes the last integer register, and the second float register.
double last_register(long a, long b, long c, long d, long e, double x, struct mixed m) {
  return a + b + c + d + e + x + m.count * m.scale + m.offset;
}

struct triple rotate(struct triple t, struct wire w, signed char shift) {
  return (struct triple){t.b + w.value, t.c + w.kind, t.a + shift};
}

double apply(struct mixed (*f)(struct mixed, short)) {
  struct mixed m = f((struct mixed){5, 0.5f, 5.0}, -3);
  return m.count * m.scale + m.offset;
}
