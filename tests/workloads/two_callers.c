// Makes one system call from two functions in turn, whose argument tells them apart:
// `two_callers TURNS`. Their stacks have the same depth.
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) int first(void) { return getpgid(0x1111111) + 1; }

__attribute__((noinline)) int second(void) { return getpgid(0x2222222) + 2; }

int main(int argc, char** argv) {
  for (long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0; turns > 0; --turns) {
    first();
    second();
  }
  return 0;
}
