// The program in the released recordings: `subject [calls|jit|forever]`, for x86-64.
// It has no C library, so that it is small enough to keep, in archives and in the cache too.
#include <asm/unistd.h>

#define APART __attribute__((noinline))

typedef unsigned long u64;
typedef unsigned u32;

static long call(long number, long a, long b, long c, long d, long e) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

static u64 nanos(int clock) {
  u64 time[2] = {0, 0};
  call(__NR_clock_gettime, clock, (long)time, 0, 0, 0);
  return time[0] * 1000000000 + time[1];
}

enum { kMonotonic = 1, kThreadTime = 3 };

static inline __attribute__((always_inline)) void turn(void) {
  for (volatile int step = 0; step < 100000; ++step) continue;
}

APART void heavy(void) { turn(), turn(), turn(); }

APART void light(void) { turn(); }

APART void in_kernel(void) {
  for (int times = 0; times < 3000; ++times) call(__NR_getppid, 0, 0, 0, 0, 0);
}

APART void work(void) { heavy(), light(), in_kernel(); }

APART void repeat(void (*function)(void), u64 milliseconds) {
  for (const u64 end = nanos(kThreadTime) + milliseconds * 1000000; nanos(kThreadTime) < end;)
    function();
}

// Creates a file, with the process id in place of the # in its name.
static long create(const char* pattern, u32 pid) {
  char path[64];
  char* end = path;
  do {
    if (*pattern != '#') *end++ = *pattern;
    for (u32 unit = 1000000; *pattern == '#' && unit > 0; unit /= 10) {
      if (pid >= unit) *end++ = (char)('0' + pid / unit % 10);
    }
  } while (*pattern++);
  return call(__NR_open, (long)path, 0102, 0644, 0, 0);
}

// Runs two copies of a loop, and names one in a map and the other in a jitdump.
APART void jit(void) {
  static const char loop[] = "\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc\xc3";
  char* const mapped = (char*)call(__NR_mmap, 0x10000000, 8192, 7, 0x32, -1);
  char* const dumped = mapped + 4096;
  for (u32 at = 0; at < sizeof loop; ++at) mapped[at] = dumped[at] = loop[at];

  const u32 pid = (u32)call(__NR_getpid, 0, 0, 0, 0, 0);
  static const char line[] = "10000000 10 named_in_map\n";
  call(__NR_write, create("/tmp/perf-#.map", pid), (long)line, sizeof line - 1, 0, 0);

  static struct {
    u32 magic, version, header_size, machine, padding, pid;
    u64 start_time, flags;
    u32 kind, size;
    u64 time;
    u32 load_pid, load_tid;
    u64 address, code_address, code_size, index;
    char name_and_code[32];
  } dump = {0x4A695444, 1, 40, 62, 0,          1,          0,  0, 0,
            88,         0, 1,  1,  0x10001000, 0x10001000, 16, 1, "named_in_a_dump"};
  dump.pid = dump.load_pid = dump.load_tid = pid;
  dump.start_time = dump.time = nanos(kMonotonic);
  const long fd = create("/released/jit-#.dump", pid);
  call(__NR_write, fd, (long)&dump, sizeof dump, 0, 0);
  call(__NR_mmap, 0, 4096, 5, 2, fd);

  repeat((void (*)(void))mapped, 100);
  repeat((void (*)(void))dumped, 100);
}

APART void run(long* arguments) {
  const char mode = arguments[0] > 1 ? *(const char*)arguments[2] : 0;
  if (mode == 'c') {
    for (long pid = 0; pid < 12; ++pid) call(__NR_getpgid, pid, 0, 0, 0, 0);
  } else if (mode == 'j') {
    jit();
  } else if (mode == 'f') {
    repeat(work, 1000000);
  } else {
    const long child = call(__NR_fork, 0, 0, 0, 0, 0);
    if (child == 0) call(__NR_prctl, 15, (long)"child", 0, 0, 0);
    repeat(child ? work : light, child ? 200 : 60);
    call(__NR_wait4, -1, 0, 0, 0, 0);
  }
  call(__NR_exit, 0, 0, 0, 0, 0);
}

__asm__(
    ".globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined rip;"
    "xor %ebp, %ebp; mov %rsp, %rdi; call run; hlt; .cfi_endproc; .size _start, . - _start");
