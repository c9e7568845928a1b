// The twins of kernels.lir, in clang's vectors.

#define KERNELS(BITS, Mask)                                                         \
  float dot_##BITS(const float *a, const float *b, unsigned long count) {           \
    typedef float Floats __attribute__((vector_size(BITS / 8), aligned(1)));        \
    Floats sums = {0};                                                              \
    unsigned long i = 0;                                                            \
    do {                                                                            \
      sums += *(const Floats *)(a + i) * *(const Floats *)(b + i);                  \
      i += BITS / 32;                                                               \
    } while (i < count);                                                            \
    float sum = 0;                                                                  \
    for (int lane = 0; lane < BITS / 32; lane++)                                    \
      sum += sums[lane];                                                            \
    return sum;                                                                     \
  }                                                                                 \
                                                                                    \
  long search_##BITS(const char *bytes, char byte) {                                \
    typedef char Bytes __attribute__((vector_size(BITS / 8), aligned(1)));          \
    typedef _Bool Bits __attribute__((ext_vector_type(BITS / 8)));                  \
    for (long i = 0;; i += BITS / 8) {                                              \
      Bits equal = __builtin_convertvector(*(const Bytes *)(bytes + i) == byte, Bits); \
      Mask bits = __builtin_bit_cast(Mask, equal);                                  \
      if (bits)                                                                     \
        return i + __builtin_ctz(bits);                                             \
    }                                                                               \
  }

KERNELS(128, unsigned short)
KERNELS(256, unsigned)
