#include <pthread.h>
#include <stdio.h>

long total = 10;
__thread long own = 20;

void show(void) { printf("total %ld, own %ld\n", total, own); }

// The C library has one too.
int rand(void) { return 4; }

void on_another_thread(void *function(void *)) {
  pthread_t thread;
  pthread_create(&thread, 0, function, 0);
  pthread_join(thread, 0);
}
