// Threads whose schedule is known by construction. All are pinned to the CPU that it starts on.
//
//   turns sleep COUNT MS   sleeps COUNT times for MS each
//   turns spin MS          two threads each use MS of CPU time, and never sleep
//   turns pipe COUNT       two threads wake each other COUNT times
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long amount;
static int there[2];
static int back[2];

static void* spin(void* name) {
  pthread_setname_np(pthread_self(), name);
  struct timespec used;
  do {
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    for (volatile int turn = 0; turn < 100000; ++turn) {
    }
  } while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < amount);
  return NULL;
}

static void relay(int from, int to) {
  char token = 0;
  for (long turn = 0; turn < amount; ++turn) {
    if (read(from, &token, 1) != 1 || write(to, &token, 1) != 1) exit(1);
  }
}

static void* answer(void* unused) {
  relay(there[0], back[1]);
  return unused;
}

int main(int count, char** words) {
  if (count < 3) return 2;
  amount = atol(words[2]);
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);

  pthread_t first;
  pthread_t second;
  if (strcmp(words[1], "sleep") == 0 && count == 4) {
    for (long turn = 0; turn < amount; ++turn) usleep(1000 * atoi(words[3]));
  } else if (strcmp(words[1], "spin") == 0) {
    pthread_create(&first, NULL, spin, "left");
    pthread_create(&second, NULL, spin, "right");
    pthread_join(first, NULL);
    pthread_join(second, NULL);
  } else {
    if (pipe(there) != 0 || pipe(back) != 0 || write(back[1], "", 1) != 1) return 1;
    pthread_create(&first, NULL, answer, NULL);
    relay(back[0], there[1]);
    pthread_join(first, NULL);
  }
  return 0;
}
