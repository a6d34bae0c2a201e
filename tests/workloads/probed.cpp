// Functions whose calls are known by construction, for probes. The first argument picks a scene.

#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#define KEPT __attribute__((noipa))

// A USDT site with one signed argument and a semaphore, in the layout of .note.stapsdt.
#define TICK(value)                                                             \
  asm volatile(                                                                 \
      "1: nop\n.pushsection .note.stapsdt,\"?\",\"note\"\n.balign 4\n"          \
      ".4byte 3f-2f, 5f-4f, 3\n2: .asciz \"stapsdt\"\n3: .balign 4\n"           \
      "4: .8byte 1b, 0, tick_semaphore\n.asciz \"shop\", \"tick\", \"-4@%0\"\n" \
      "5: .balign 4\n.popsection" ::"r"(value))

__attribute__((section(".probes"), used)) volatile unsigned short tick_semaphore;
volatile int sink;

namespace shop {
KEPT int price(int amount) { return amount + sink; }
KEPT int price(int amount, const char* unit) { return amount + *unit + sink; }
template <class A, class B>
KEPT int convert(A from, B) {
  return static_cast<int>(from) + sink;
}
}  // namespace shop

extern "C" {

KEPT int leaf(int value) { return value + sink; }
KEPT void empty() {}
KEPT void nap(int micros) {
  usleep(micros);
  sink = 0;
}

static __attribute__((noinline)) int cloned(int value, int unused, int factor) {
  for (int i = 0; i < value; ++i) sink = sink * factor;
  return sink;
}

static int first_kind() { return sink + 1; }
static int second_kind() { return sink + 2; }
static auto choose() -> int (*)() { return sink == 7 ? first_kind : second_kind; }
int chosen() __attribute__((ifunc("choose")));

KEPT int recurse(int depth) {
  if (depth > 1) sink = recurse(depth - 1);
  return sink;
}

KEPT __attribute__((cold)) void rare() { sink = 1; }
KEPT int thrower(int value) {
  if (value % 2 != 0) throw value;
  return value;
}
KEPT int catcher(int value) {
  try {
    return thrower(value) + 1;
  } catch (int) {
    rare();
    return 0;
  }
}

jmp_buf escape;
KEPT void jumper(int value) {
  if (value % 2 != 0) longjmp(escape, 1);
}

KEPT void tail_direct(int micros) { nap(micros); }
KEPT int tail_library(int micros) { return usleep(micros); }
KEPT void tail_pointer(void (*function)(int), int micros) { function(micros); }

KEPT int cases(int value) {
  switch (value) {
    case 0: return sink + 3;
    case 1: return sink * 5;
    case 2: return sink - 7;
    case 3: return sink ^ 11;
    case 4: return sink << 2;
    case 5: return sink / 3;
    default: return 0;
  }
}

KEPT void count_down(volatile int* left) {
  while (__atomic_sub_fetch(left, 1, __ATOMIC_RELAXED) > 0) {
  }
}

#ifdef __x86_64__
// The bytes of return instructions, as a table between two pieces of its code.
int with_table(long index);
asm(R"(.pushsection .text
.globl with_table
.type with_table, @function
with_table: .cfi_startproc
  lea 1f(%rip), %rax
  lea 2f(%rip), %rdx
  movzbl (%rax,%rdi), %eax
  cmp $0xc3, %eax
  jne 2f
  jmp *%rdx
1: .byte 0xc3, 0xc3, 0xc3, 0xc3
2: ret
.cfi_endproc
.size with_table, .-with_table
.popsection)");
#else
KEPT int with_table(long) { return 0xc3; }
#endif

ucontext_t contexts[3];
KEPT void yield(int from) {
  swapcontext(&contexts[from], &contexts[0]);
  sink = 0;
}

KEPT void slow_caller() {
  nap(30000);
  sink = 0;
}
KEPT void fast_caller() {
  nap(0);
  sink = 0;
}

}  // extern "C"

namespace {

void* call_leaf(void*) {
  for (int i = 0; i < 10; ++i) leaf(i);
  return nullptr;
}

void use_names() {
  pthread_t thread;
  const pid_t child = fork();
  pthread_create(&thread, nullptr, call_leaf, nullptr);
  pthread_join(thread, nullptr);
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  for (int i = 0; i < 3; ++i) {
    shop::price(i);
    shop::price(i, "kg");
    shop::convert(i, 'c');
    cloned(sink, i, 3);
    chosen();
    if (tick_semaphore != 0) TICK(i);
    if (tick_semaphore != 0) TICK(-i);
  }
}

void coroutine(int number) {
  for (;;) yield(number);
}

void switch_stacks() {
  static char stacks[3][1 << 16];
  for (int number = 1; number < 3; ++number) {
    getcontext(&contexts[number]);
    contexts[number].uc_stack = {stacks[number], 0, sizeof stacks[number]};
    makecontext(&contexts[number], reinterpret_cast<void (*)()>(coroutine), 1, number);
  }
  for (int turn = 0; turn < 12; ++turn) swapcontext(&contexts[0], &contexts[1 + turn % 2]);
}

int end_in_all_ways() {
  recurse(100);
  switch_stacks();
  void (*volatile by_pointer)(void (*)(int), int) = tail_pointer;
  by_pointer(nap, 2000);
  for (volatile int i = 0; i < 10; i = i + 1) {
    empty();
    catcher(i);
    if (setjmp(escape) == 0) jumper(i);
    tail_direct(2000);
    tail_library(2000);
    tail_pointer(nap, 2000);
    cases(i);
    int left = 5;
    count_down(&left);
    if (with_table(i % 4) != 0xc3) return 1;
  }
  return 0;
}

}  // namespace

int main(int, char** arguments) {
  const auto is = [&](const char* scene) { return std::strcmp(arguments[1], scene) == 0; };
  if (is("wait")) {
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
  }
  if (is("names") || is("wait")) use_names();
  for (int i = 0; i < 3 && is("slow"); ++i) {
    slow_caller();
    fast_caller();
  }
  return is("exits") ? end_in_all_ways() : 0;
}
