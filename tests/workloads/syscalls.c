// System calls that are hard to trace. The argument chooses which.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char* self;
static int ends[2];

static void on_alarm(int number) { write(ends[1], &number, 1); }

static void restart(void) {
  char byte;
  pipe(ends);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100000}, NULL);
  read(ends[0], &byte, 1);
}

// The offset tells the test which line is which.
static void mark(int fd, int offset) { lseek(fd, offset, SEEK_SET); }

static void* exec_self(void* unused) {
  execl(self, self, "after-exec", NULL);
  return unused;
}

static int close_shared(void* unused) { return close(50) + (unused != NULL); }

static void descriptors(void) {
  static char stack[1 << 16];
  const int kept = open("kept", O_CREAT | O_RDWR, 0600);
  dup2(kept, 40);
  dup3(kept, 41, O_CLOEXEC);
  dup2(kept, 50);
  mark(40, 1);
  close(kept);
  mark(socket(AF_UNIX, SOCK_DGRAM, 0), 2);
  mark(openat(open("/etc", O_DIRECTORY), "passwd", O_RDONLY), 3);
  if (fork() == 0) {
    mark(41, 4);
    close(40);
    _exit(0);
  }
  wait(NULL);
  mark(40, 5);
  clone(close_shared, stack + sizeof stack, CLONE_FILES | SIGCHLD, NULL);
  wait(NULL);
  mark(50, 6);
  syscall(SYS_openat, AT_FDCWD, 8, O_RDONLY);
  pthread_t thread;
  pthread_create(&thread, NULL, exec_self, NULL);
  pause();
}

int main(int argc, char** argv) {
  self = argv[0];
  if (argc != 2) return 2;
  if (strcmp(argv[1], "restart") == 0) restart();
  if (strcmp(argv[1], "descriptors") == 0) descriptors();
  if (strcmp(argv[1], "after-exec") == 0) {
    mark(40, 7);
    mark(41, 8);
  }
  return 0;
}
