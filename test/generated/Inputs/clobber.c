// Replaces the weak function of this name in generated LIR.
#include <stdint.h>
#include <stdlib.h>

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
  if (__builtin_cpu_supports("avx"))
    __asm__ volatile("vzeroupper");
#else
  __asm__ volatile("mov x0, #0x5a5a\n"
                   ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n"
                   "mov x\\n, x0\n"
                   ".endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
                   "dup v\\n\\().2d, x0\n"
                   ".endr\n"
                   ".irp n, 8, 9, 10, 11, 12, 13, 14, 15\n"
                   "mov v\\n\\().d[1], x0\n"
                   ".endr");
#endif
}
