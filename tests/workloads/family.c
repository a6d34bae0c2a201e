// Does what its arguments say, in order:
//
//   spin=MS   uses that much CPU time      sleep=MS  sleeps
//   fork      goes on in a child           exec      goes on as a new program
//   thread=MS spins in another thread      ready     says so, and waits for its input to end
//
// A parent only waits for its child. Other words are ignored, and serve as labels.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long cpu_millis(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void* spin(void* millis) {
  for (const long end = cpu_millis() + atol(millis); cpu_millis() < end;) {
    for (volatile int turn = 0; turn < 100000; ++turn) continue;
  }
  return NULL;
}

int main(int count, char** words) {
  for (int at = 1; at < count; ++at) {
    char* word = words[at];
    if (strncmp(word, "spin=", 5) == 0) {
      spin(word + 5);
    } else if (strncmp(word, "sleep=", 6) == 0) {
      usleep(1000 * atoi(word + 6));
    } else if (strncmp(word, "thread=", 7) == 0) {
      pthread_t thread;
      pthread_create(&thread, NULL, spin, word + 7);
      pthread_join(thread, NULL);
    } else if (strcmp(word, "fork") == 0) {
      if (fork() != 0) return wait(NULL) < 0;
    } else if (strcmp(word, "exec") == 0) {
      words[at] = words[0];
      return execv(words[0], words + at);
    } else if (strcmp(word, "ready") == 0) {
      puts("ready");
      fflush(stdout);
      while (getchar() != EOF) continue;
    }
  }
  return 0;
}
