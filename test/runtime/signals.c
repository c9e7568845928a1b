// A timer's ordinary handler runs on the Cbx stack, at any instruction, and disturbs nothing.
// RUN: xllc %S/Inputs/generator.bir -o %t.o && %cc %s %t.o -o %t && %t | FileCheck %s
// RUN: bash %S/../xrun/Inputs/join.sh %S/Inputs/generator.bir %t.bir %s && xrun -lazy -load=%t.bir.so %t.bir | FileCheck %s

// CHECK: right after 5000 signals

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

long work(long n);

static volatile sig_atomic_t ticks;

static void on_tick(int signal) {
    volatile char scribble[4096];
    for (unsigned at = 0; at < sizeof scribble; at += 8) scribble[at] = (char)signal;
    ticks++;
}

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (ticks < 5000) {
        if (work(100000) != 5000050000) return puts("wrong");
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    puts("right after 5000 signals");
}
