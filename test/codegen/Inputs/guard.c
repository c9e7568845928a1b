// Runs a function on a stack that is too small for it, with a guard page and then usable memory below.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, BELOW = 16 * PAGE };

static sigjmp_buf faulted;
static char *volatile fault;

static void note_fault(int signal, siginfo_t *info, void *context) {
  fault = info->si_addr;
  siglongjmp(faulted, 1);
}

static int hits_guard(void function(void), char *guard, int room) {
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = guard + PAGE, .ss_size = room};
  callee.uc_link = &caller;
  makecontext(&callee, function, 0);
  fault = 0;
  if (!sigsetjmp(faulted, 1)) swapcontext(&caller, &callee);
  return guard <= fault && fault < guard + PAGE;
}

int always_hits_guard(void function(void)) {
  static char handler_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = note_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  char *memory = mmap(0, BELOW + 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + BELOW, PAGE, PROT_NONE);
  for (int room = 32; room <= PAGE; room += 16)
    if (!hits_guard(function, memory + BELOW, room)) return 0;
  return 1;
}
