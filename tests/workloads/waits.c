// Programs whose waits are known by construction. The first argument names one; each prints what
// its own clock measured, as lines of NAME NANOSECONDS.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
#define MS 1000000L

static long now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long wall(void) { return now(CLOCK_MONOTONIC); }

static void tell(const char* name, long start) { printf("%s %ld\n", name, wall() - start); }

static STEP void nap(long nanos) {
  struct timespec time = {nanos / 1000000000L, nanos % 1000000000L};
  while (nanosleep(&time, &time) != 0) continue;
}

static STEP void spin(long nanos) {
  const long end = now(CLOCK_THREAD_CPUTIME_ID) + nanos;
  while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int turn = 0; turn < 20000; ++turn) continue;
  }
}

// Each is a function of its own in the stacks, and tells its time.
#define TIMED(name, work)                \
  static STEP void* name(void* unused) { \
    const long start = wall();           \
    work;                                \
    tell(#name, start);                  \
    return unused;                       \
  }

static pthread_t start_thread_at(void* (*function)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL) != 0) abort();
  return thread;
}

static void stay_on_one_cpu(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
}

TIMED(long_sleep, nap(300 * MS))
TIMED(short_sleeps, for (int turn = 0; turn < 200; ++turn) nap(50000))
TIMED(work, spin(60 * MS))
TIMED(rival, spin(60 * MS))

static void write_through(void) {
  static char block[1 << 16];
  const int file = open("synced", O_WRONLY | O_CREAT, 0600);
  for (int turn = 0; turn < 20; ++turn) {
    if (write(file, block, sizeof block) < 0 || fsync(file) != 0) abort();
  }
}
TIMED(sync_file, write_through())

// The path: first_holder sleeps with the lock, second_holder then works, and a child sleeps.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
TIMED(idle_pool, pause())
TIMED(side_job, nap(120 * MS))
TIMED(hold_lock, nap(150 * MS))
TIMED(child_sleep, nap(80 * MS))

static STEP void* first_holder(void* unused) {
  pthread_mutex_lock(&lock);
  pthread_barrier_wait(&locked);
  hold_lock(NULL);
  pthread_mutex_unlock(&lock);
  return unused;
}

static STEP void* second_holder(void* unused) {
  pthread_barrier_wait(&locked);
  pthread_mutex_lock(&lock);
  work(NULL);
  return unused;
}

static void follow_path(void) {
  pthread_barrier_init(&locked, NULL, 2);
  for (int count = 0; count < 3; ++count) start_thread_at(idle_pool);
  start_thread_at(side_job);
  start_thread_at(first_holder);
  pthread_join(start_thread_at(second_holder), NULL);
  fflush(stdout);
  if (fork() == 0) exit(child_sleep(NULL) != NULL);
  wait(NULL);
}

// Two threads pass a byte to and fro, with some work in each turn.
static int pipes[2][2];
static long turns;
static long work_per_turn;

// Only time without interruptions counts, so the work is the same at any speed of the processor.
static void be_busy(long nanos) {
  for (long last = nanos > 0 ? wall() : 0; nanos > 0;) {
    const long time = wall();
    if (time - last < 1000) nanos -= time - last;
    last = time;
  }
}

static void take_turns(int side) {
  char byte = 0;
  for (long turn = 0; turn < turns; ++turn) {
    if (side == 1 && read(pipes[0][0], &byte, 1) != 1) abort();
    be_busy(work_per_turn);
    if (write(pipes[side][1], &byte, 1) != 1) abort();
    if (side == 0 && read(pipes[1][0], &byte, 1) != 1) abort();
  }
}
TIMED(ping, take_turns(0))
TIMED(pong, take_turns(1))

int main(int count, char** words) {
  const char* name = count > 1 ? words[1] : "";
  const long start = wall();
  if (strcmp(name, "sleeps") == 0) {
    short_sleeps(NULL);
    long_sleep(NULL);
    work(NULL);
  } else if (strcmp(name, "rivals") == 0) {
    stay_on_one_cpu();
    const pthread_t other = start_thread_at(rival);
    work(NULL);
    pthread_join(other, NULL);
  } else if (strcmp(name, "sync") == 0) {
    sync_file(NULL);
  } else if (strcmp(name, "path") == 0) {
    follow_path();
  } else if (strcmp(name, "naps") == 0 && count == 4) {
    for (long turn = atol(words[2]); turn > 0; --turn) {
      be_busy(atol(words[3]));
      nap(1);
    }
  } else if (strcmp(name, "idle") == 0) {
    pthread_join(start_thread_at(idle_pool), NULL);
  } else if (strcmp(name, "turns") == 0 && count == 4 && pipe(pipes[0]) == 0 &&
             pipe(pipes[1]) == 0) {
    turns = atol(words[2]);
    work_per_turn = atol(words[3]);
    stay_on_one_cpu();
    const pthread_t other = start_thread_at(pong);
    ping(NULL);
    pthread_join(other, NULL);
  } else {
    return 2;
  }
  tell("main", start);
  printf("cpu %ld\n", now(CLOCK_PROCESS_CPUTIME_ID));
  return 0;
}
