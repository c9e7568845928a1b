// Atomic operations and thread-local variables, on several threads.
// REQUIRES: clang
// RUN: sh %S/../Inputs/agree.sh %clang %s %t

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 20000 };

_Thread_local int mine = 5;
static _Thread_local long history[4];
atomic_long total;
atomic_uchar bits;
_Atomic double real;
_Atomic float small = 1;
_Atomic(int *) cursor;
atomic_flag lock = ATOMIC_FLAG_INIT;
long guarded, highest, lowest, swapped;
unsigned short unsigned_highest;

static void *work(void *argument) {
  long id = (long)argument;
  for (int i = 0; i < ROUNDS; i++) {
    mine += id, history[i & 3]++;
    atomic_fetch_add_explicit(&total, 3, memory_order_relaxed);
    atomic_fetch_sub(&total, id);
    real += 0.5;
    __atomic_fetch_max(&highest, i * id, __ATOMIC_ACQ_REL);
    __atomic_fetch_min(&lowest, -i - id, __ATOMIC_RELAXED);
    __atomic_fetch_max(&unsigned_highest, i * 3, __ATOMIC_RELEASE);
    long seen = __atomic_load_n(&swapped, __ATOMIC_ACQUIRE);
    while (!__atomic_compare_exchange_n(&swapped, &seen, seen + 2, 1, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) {}
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) sched_yield();
    guarded++;
    atomic_flag_clear_explicit(&lock, memory_order_release);
  }
  atomic_fetch_or(&bits, 1 << id);
  return (void *)(mine + history[1]);
}

int main(void) {
  pthread_t threads[THREADS];
  for (long id = 0; id < THREADS; id++) pthread_create(&threads[id], 0, work, (void *)id);
  for (int id = 0; id < THREADS; id++) {
    void *result;
    pthread_join(threads[id], &result);
    printf("%ld ", (long)result);
  }
  atomic_thread_fence(memory_order_seq_cst);
  atomic_signal_fence(memory_order_seq_cst);
  printf("%d %ld %g %ld %ld %ld %ld %d\n", mine, total, real, guarded, highest, lowest, swapped, unsigned_highest);
  printf("%d ", atomic_fetch_and(&bits, 0x0d));
  printf("%d ", atomic_fetch_xor(&bits, 0xf0));
  printf("%ld ", __atomic_fetch_nand(&guarded, 0xff0, __ATOMIC_SEQ_CST));
  printf("%g ", atomic_exchange(&small, 2.5f));
  small *= 3;
  int cells[2] = {7, 8}, *expected = cells;
  cursor = cells;
  printf("%d ", atomic_compare_exchange_strong(&cursor, &expected, cells + 1));
  printf("%d %ld %g %d\n", bits, guarded, small, *atomic_exchange(&cursor, 0));
}
