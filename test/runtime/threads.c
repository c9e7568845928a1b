// Threads each run their own context, with their own heap and globals, and give it back when they end.
// RUN: xllc %S/Inputs/generator.bir -o %t.o && %cc %s %t.o -pthread -o %t
// RUN: %t 3000000 | FileCheck %s && XLOWER_GC_STRESS=1 %t 20000 | FileCheck %s
// RUN: bash %S/../xrun/Inputs/join.sh %S/Inputs/generator.bir %t.bir %s && xrun -lazy -load=%t.bir.so %t.bir 3000000 | FileCheck %s

// CHECK: two at once: right
// CHECK-NEXT: 50000 in turn: right

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

long work(long n);

static void *is_right(void *size) {
    long n = (long)size;
    return (void *)(long)(work(n) == n * (n + 1) / 2);
}

static long finish(pthread_t thread) {
    void *result;
    pthread_join(thread, &result);
    return (long)result;
}

int main(int argc, char **argv) {
    long n = atol(argv[argc - 1]);
    pthread_t first, second;
    pthread_create(&first, NULL, is_right, (void *)n);
    pthread_create(&second, NULL, is_right, (void *)(n + 1));
    printf("two at once: %s\n", finish(first) & finish(second) ? "right" : "wrong");

    // The contexts of this many would not fit in the address space.
    long right = 1;
    for (int round = 0; round < 50000; round++) {
        pthread_create(&first, NULL, is_right, (void *)1L);
        right &= finish(first);
    }
    printf("50000 in turn: %s\n", right ? "right" : "wrong");
}
