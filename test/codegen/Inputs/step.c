// Runs a function one instruction at a time, and unwinds the stack after each.
#include <signal.h>
#include <unwind.h>

// The DWARF numbers of rbx, rbp and r12 to r15.
static const int saved[] = {3, 6, 12, 13, 14, 15};
enum { MARK = 0x5a5a0000 };

static volatile int steps, arrivals;
extern char stepping_begins[], stepping_ends[];

// Sets the trap flag around the call, with a mark in each callee-saved register.
void call_stepping(long argument, long function(long));
__asm__(
    ".pushsection .text\n call_stepping:\n"
    ".irp saved, rbx, rbp, r12, r13, r14, r15\n push %\\saved\n mov $0x5a5a0000, %\\saved\n .endr\n"
    "push %rax\n pushf\n orl $0x100, (%rsp)\n popf\n"
    "stepping_begins: call *%rsi\n"
    "pushf\n andl $~0x100, (%rsp)\n popf\n"
    "stepping_ends: pop %rax\n"
    ".irp saved, r15, r14, r13, r12, rbp, rbx\n pop %\\saved\n .endr\n"
    "ret\n .popsection");

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
  char *place = (char *)_Unwind_GetIP(frame);
  if (place < stepping_begins || place > stepping_ends) return _URC_NO_REASON;
  int is_intact = 1;
  for (int index = 0; index < 6; index++) is_intact &= _Unwind_GetGR(frame, saved[index]) == MARK;
  arrivals += is_intact;
  return _URC_END_OF_STACK;
}

static void unwind(int signal) {
  steps++;
  _Unwind_Backtrace(visit, 0);
}

int unwinds_everywhere(long function(long), long argument) {
  steps = arrivals = 0;
  signal(SIGTRAP, unwind);
  call_stepping(argument, function);
  return steps > 5 && arrivals == steps;
}
