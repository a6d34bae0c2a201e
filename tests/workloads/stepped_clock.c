// Preloaded, it moves one process's real-time clock by the signed seconds in the file "clock-step".
// It makes system calls of its own, since a sanitizer may ask for the time before it is ready.
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long step(void) {
  char text[32] = "";
  const long fd = syscall(SYS_openat, AT_FDCWD, "clock-step", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  syscall(SYS_read, fd, text, sizeof text - 1);
  syscall(SYS_close, fd);
  long seconds = 0;
  for (const char* digit = text + 1; *digit != 0; ++digit) seconds = 10 * seconds + *digit - '0';
  return text[0] == '-' ? -seconds : seconds;
}

static struct timespec stepped(clockid_t clock) {
  struct timespec now = {0, 0};
  syscall(SYS_clock_gettime, clock, &now);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now.tv_sec += step();
  return now;
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  *now = stepped(clock);
  return 0;
}

int gettimeofday(struct timeval* now, void* zone) {
  const struct timespec exact = stepped(CLOCK_REALTIME);
  *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* now) {
  const time_t seconds = stepped(CLOCK_REALTIME).tv_sec;
  if (now != NULL) *now = seconds;
  return seconds;
}
