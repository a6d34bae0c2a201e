// Waits that are known by construction. In each scene one thread holds something, and lets go a
// fixed time after another has gone to sleep on it.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SCENE __attribute__((noinline))
// Keeps a call from becoming a jump, which would take its function off the stack.
#define NO_TAIL_CALL __asm__ volatile("")

pthread_mutex_t in_data = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct {
  char padding[1 << 16];
  pthread_mutex_t buckets[4];
} table;
static pthread_mutex_t timed, inheriting, guard;
static pthread_cond_t ready;
static pthread_rwlock_t tree;
static pthread_barrier_t gate;
static sem_t tickets;
static int own_word;

static volatile pid_t* waiter;
static pthread_mutex_t* chosen;

static int is_in_futex(pid_t tid) {
  char path[64];
  char text[256] = "";
  snprintf(path, sizeof path, "/proc/%d/syscall", tid);
  FILE* file = fopen(path, "r");
  if (file == NULL) return 0;
  const int found = fgets(text, sizeof text, file) != NULL && atoi(text) == SYS_futex;
  fclose(file);
  return found;
}

static void let_sleep(int millis) {
  while (*waiter == 0 || !is_in_futex(*waiter)) usleep(200);
  usleep(1000 * millis);
}

static struct timespec in_millis(long millis) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_nsec += millis * 1000000;
  time.tv_sec += time.tv_nsec / 1000000000;
  time.tv_nsec %= 1000000000;
  return time;
}

SCENE void take_mutex(void) {
  pthread_mutex_lock(chosen);
  pthread_mutex_unlock(chosen);
}
SCENE void take_timed(void) {
  const struct timespec end = in_millis(60000);
  pthread_mutex_timedlock(chosen, &end);
  pthread_mutex_unlock(chosen);
}
SCENE void give_up(void) {
  const struct timespec end = in_millis(5);
  pthread_mutex_timedlock(chosen, &end);
}
SCENE void await_ready(void) {
  pthread_mutex_lock(&guard);
  pthread_cond_wait(&ready, &guard);
  pthread_mutex_unlock(&guard);
}
SCENE void read_tree(void) {
  pthread_rwlock_rdlock(&tree);
  pthread_rwlock_unlock(&tree);
}
SCENE void write_tree(void) {
  pthread_rwlock_wrlock(&tree);
  pthread_rwlock_unlock(&tree);
}
SCENE void pass_gate(void) {
  pthread_barrier_wait(&gate);
  NO_TAIL_CALL;
}
SCENE void take_ticket(void) {
  sem_wait(&tickets);
  NO_TAIL_CALL;
}
SCENE void wait_on_word(void) {
  syscall(SYS_futex, &own_word, FUTEX_WAIT_PRIVATE, 2, NULL);
  NO_TAIL_CALL;
}
SCENE void nap(void) { usleep(10000); }

static void* run(void* scene) {
  *waiter = (pid_t)syscall(SYS_gettid);
  ((void (*)(void))scene)();
  return NULL;
}

static pthread_t start(void (*scene)(void)) {
  pthread_t thread;
  *waiter = 0;
  pthread_create(&thread, NULL, run, (void*)scene);
  return thread;
}

// It does not sleep on a futex.
static void reap(pthread_t thread) {
  while (pthread_tryjoin_np(thread, NULL) != 0) usleep(200);
}

SCENE void hold(pthread_mutex_t* mutex, void (*scene)(void), int millis) {
  pthread_mutex_lock(chosen = mutex);
  const pthread_t thread = start(scene);
  let_sleep(millis);
  pthread_mutex_unlock(mutex);
  reap(thread);
}

SCENE void announce(void) {
  const pthread_t thread = start(await_ready);
  let_sleep(20);
  pthread_mutex_lock(&guard);
  pthread_cond_signal(&ready);
  usleep(30000);
  pthread_mutex_unlock(&guard);
  reap(thread);
}

SCENE void hold_tree(void (*scene)(void)) {
  pthread_rwlock_wrlock(&tree);
  const pthread_t thread = start(scene);
  let_sleep(5);
  pthread_rwlock_unlock(&tree);
  reap(thread);
}

static void other_waits(void) {
  pthread_barrier_init(&gate, NULL, 2);
  pthread_t thread = start(pass_gate);
  let_sleep(5);
  pthread_barrier_wait(&gate);
  reap(thread);

  sem_init(&tickets, 0, 0);
  thread = start(take_ticket);
  let_sleep(5);
  sem_post(&tickets);
  reap(thread);

  own_word = 2;
  thread = start(wait_on_word);
  let_sleep(5);
  syscall(SYS_futex, &own_word, FUTEX_WAKE_PRIVATE, 1);
  reap(thread);

  pthread_join(start(nap), NULL);
  NO_TAIL_CALL;
}

static void* map_shared(void) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

// Each process waits once on its own `in_data`, and once on a mutex that both share.
static void two_processes(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_t* shared = map_shared();
  pthread_mutex_init(shared, &attributes);
  const pid_t child = fork();
  if (child != 0) waitpid(child, NULL, 0);
  hold(&in_data, take_mutex, 5);
  hold(shared, take_mutex, 5);
}

// For the kernel's locks: these threads fight over that of their address space.
static void* change_mappings(void* unused) {
  for (int round = 0; round < 1000; ++round) {
    char* memory = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    munmap(memory, 1 << 16);
  }
  return unused;
}

int main(int count, char** words) {
  waiter = map_shared();
  if (count > 1 && strcmp(words[1], "mappings") == 0) {
    pthread_t threads[4];
    for (int index = 0; index < 4; ++index)
      pthread_create(&threads[index], NULL, change_mappings, NULL);
    for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
    return 0;
  }
  if (count > 1 && strcmp(words[1], "fork") == 0) {
    two_processes();
    return 0;
  }
  if (count > 1 && strcmp(words[1], "deadlock") == 0) {
    puts("ready");
    fflush(stdout);
    getchar();
    pthread_mutex_lock(chosen = &guard);
    start(take_mutex);
    let_sleep(50);
    puts("stuck");
    fflush(stdout);
    return getchar();
  }
  for (int round = 0; round < 3; ++round) hold(&in_data, take_mutex, 20);
  hold(&table.buckets[2], take_mutex, 5);
  hold(calloc(1, sizeof(pthread_mutex_t)), take_mutex, 5);
  hold(&timed, take_timed, 5);
  pthread_mutex_lock(&timed);
  reap(start(give_up));

  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&inheriting, &attributes);
  hold(&inheriting, take_mutex, 5);

  announce();
  hold_tree(read_tree);
  hold_tree(write_tree);
  other_waits();
}
