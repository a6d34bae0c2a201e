// Stacks that unwind tables alone do not cover, on x86-64: `odd_stacks MODE`. Each ends in `spin`.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

typedef void Function(void);
volatile unsigned sink;

APART void spin(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    for (unsigned turn = 0; turn < 200000; ++turn) sink += turn;
  }
}

APART void descend(int depth, int room) {
  volatile char padding[room];
  padding[0] = 0;
  depth == 0 ? spin() : descend(depth - 1, room);
  sink += padding[0];
}

__attribute__((optimize("omit-frame-pointer"))) APART void recordless(void) {
  descend(40, 512);
  STAY();
}

APART void work(void) {
  spin();
  STAY();
}

APART int compare(const void* a, const void* b) {
  if (sink == 0) spin();
  return *(const int*)a - *(const int*)b;
}

// Leaves return addresses, some after indirect calls, where the next callee will have its frame.
APART void litter(int depth) {
  static void (*volatile again)(int) = litter;
  if (depth > 0) again(depth - 1);
  STAY();
}

void by_hand(Function* callee);
void restorer(void);
__asm__(
    ".text\n"
    ".type by_hand, @function\n"
    "by_hand: push %rbp; push %rbx; sub $88, %rsp; mov $1, %ebp; call *%rdi\n"
    "  add $88, %rsp; pop %rbx; pop %rbp; ret\n"
    ".size by_hand, . - by_hand\n"
    ".type restorer, @function\n"
    "restorer: mov $15, %eax; syscall\n"
    ".size restorer, . - restorer\n");

APART void run_generated(const char* code, size_t size) {
  void* page =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, size);
  litter(8);
  ((void (*)(Function*))page)(work);
  STAY();
}

APART void handler(int number) {
  spin();
  sink += number;
}

APART void take_signal(unsigned long flags) {
  enum { kHasRestorer = 0x04000000, kStackSize = 1 << 16 };
  const stack_t stack = {.ss_sp = calloc(1, kStackSize), .ss_size = kStackSize};
  sigaltstack(&stack, NULL);
  const struct {
    void (*handler)(int);
    unsigned long flags;
    Function* restorer;
    unsigned long mask;
  } action = {handler, flags | kHasRestorer, restorer, 0};
  syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof action.mask);
  long call = SYS_kill;
  __asm__ volatile("syscall" : "+a"(call) : "D"(getpid()), "S"(SIGUSR1) : "rcx", "r11", "memory");
}

#ifdef __GLIBC__
APART void run_fiber(void) {
  static ucontext_t origin, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = memset(malloc(65536), 'A', 65536), .ss_size = 65536};
  fiber.uc_link = &origin;
  makecontext(&fiber, work, 0);
  swapcontext(&origin, &fiber);
}
#endif

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  int numbers[] = {3, 1, 2, 5, 4};
  if (strcmp(mode, "sort") == 0) qsort(numbers, 5, sizeof(int), compare);
  if (strcmp(mode, "assembly") == 0) litter(8), by_hand(work);
  // sub $8,%rsp; call *%rdi; add $8,%rsp; ret
  if (strcmp(mode, "trampoline") == 0)
    run_generated("\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3", 11);
  // push %rbp; mov %rsp,%rbp; sub $64,%rsp; call *%rdi; leave; ret
  if (strcmp(mode, "jit") == 0)
    run_generated("\x55\x48\x89\xe5\x48\x83\xec\x40\xff\xd7\xc9\xc3", 12);
  if (strcmp(mode, "signal") == 0) take_signal(0);
  if (strcmp(mode, "altstack") == 0) take_signal(SA_ONSTACK);
  if (strcmp(mode, "long") == 0) descend(40, 512);
  if (strcmp(mode, "endless") == 0) descend(5000, 128);
  if (strcmp(mode, "gap") == 0) recordless();
#ifdef __GLIBC__
  if (strcmp(mode, "fiber") == 0) run_fiber();
#endif
  STAY();
  return 0;
}
