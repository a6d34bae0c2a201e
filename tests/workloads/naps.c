// Sleeps once for long and many times briefly, from two functions.

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// syscall() keeps no frame pointer, so a chain skips this function and goes on with its caller.
static void nap(long nanos) {
  const struct timespec time = {0, nanos};
  syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL);
}

static void one_long_nap(void) { nap(300000000); }

static void many_short_naps(void) {
  for (int count = 0; count < 10; ++count) nap(50000);
}

int main(void) {
  one_long_nap();
  many_short_naps();
  return 0;
}
