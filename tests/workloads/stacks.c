// Stacks that are hard to unwind. Tests build it with many flags: `stacks MODE`.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

volatile unsigned sink;

INLINED void innermost(unsigned turn) { sink = sink * 31 + turn; }

INLINED void between(unsigned turns) {
  for (unsigned turn = 0; turn < turns; ++turn) innermost(turn);
}

APART void leaf(void) {
  between(20000);
  // Through the PLT into the vdso.
  struct timespec now;
  for (int call = 0; call < 300; ++call) clock_gettime(CLOCK_MONOTONIC, &now);
  STAY();
}

INLINED long long nanos_used(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1000000000LL + used.tv_nsec;
}

// An aligned variable beside one of varying size makes compilers use expressions.
APART void awkward(int size) {
  _Alignas(64) volatile char aligned[64];
  volatile char varying[size];
  aligned[0] = varying[0] = 1;
  for (const long long end = nanos_used() + 100000000; nanos_used() < end;) leaf();
  sink += aligned[0] + varying[0];
}

APART void recurse(int depth, int room) {
  volatile char secret[room];
  for (int at = 0; at < room; ++at) secret[at] = "SECRET!!"[at % 8];
  depth == 0 ? awkward(depth + 40) : recurse(depth - 1, room);
  sink += secret[0];
}

APART void* thread_main(void* unused) {
  recurse(3, 64);
  STAY();
  return unused;
}

APART void handler(int number) {
  recurse(number & 1, 64);
  STAY();
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "signal") == 0) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
  } else if (strcmp(mode, "deep") == 0) {
    for (int turn = 0; turn < 300; ++turn) leaf();
    recurse(20, 1024);
  } else {
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    recurse(5, 64);
    pthread_join(thread, NULL);
  }
  STAY();
  return 0;
}
