// Call chains that frame pointers get wrong in various ways. The argument chooses one.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define FRAMELESS __attribute__((noipa, optimize("omit-frame-pointer")))

static volatile unsigned long sink;

FRAMELESS static void frameless(void) {
  for (int step = 0; step < 3000000; ++step) sink += step;
}

KEPT static void framed(void) {
  while (clock() < CLOCKS_PER_SEC / 10) {
    for (int step = 0; step < 3000000; ++step) sink += step;
  }
}

KEPT static void skipped(void) {
  while (clock() < CLOCKS_PER_SEC / 10) frameless();
}

FRAMELESS static void breaks_chain(void) { framed(); }

KEPT static void* outer(void* callee) {
  ((void (*)(void))callee)();
  return NULL;
}

KEPT static void handler(int number) {
  sink += number;
  framed();
}

KEPT __attribute__((noreturn)) static void last_stop(void) {
  framed();
  _exit(0);
}

KEPT static void real_caller(void) { last_stop(); }

KEPT void never_runs(void) { sink = 7; }

int main(int count, char** words) {
  const char* mode = words[count - 1];
  pthread_t thread;
  if (strcmp(mode, "whole") == 0) outer(framed);
  if (strcmp(mode, "leaf") == 0) outer(skipped);
  if (strcmp(mode, "broken") == 0) outer(breaks_chain);
  if (strcmp(mode, "noreturn") == 0) real_caller();
  if (strcmp(mode, "thread") == 0 && pthread_create(&thread, NULL, outer, framed) == 0)
    pthread_join(thread, NULL);
  if (strcmp(mode, "signal") == 0 && signal(SIGUSR1, handler) != SIG_ERR) raise(SIGUSR1);
  return 0;
}
