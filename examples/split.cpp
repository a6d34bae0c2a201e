// Spends 60, 30 and 10 percent of its time in three functions.
// Usage: split [MILLISECONDS of CPU time, default 1000]
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace example {

// Each multiplication feeds the next, so the cost of a step does not depend on code alignment. The
// chain is long, since the time that a variable takes to come back from memory does vary.
[[gnu::always_inline]] inline void spin(int steps) {
  std::uint64_t n = 1;
  for (int step = 0; step < steps; ++step) {
    n = (((((((n * n + 1) * n + 1) * n + 1) * n + 1) * n + 1) * n + 1) * n + 1) * n + 1;
    asm volatile("" : : "r"(n));
  }
}

constexpr int kTenth = 7'001;

[[gnu::noinline]] void sixty() { spin(6 * kTenth); }
[[gnu::noinline]] void thirty() { spin(3 * kTenth); }
[[gnu::noinline]] void ten() { spin(kTenth); }

[[gnu::noinline]] void round() {
  sixty();
  thirty();
  ten();
}

}  // namespace example

int main(int argc, char** argv) {
  const long milliseconds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1000;
  const std::clock_t end = std::clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
  while (std::clock() < end) {
    example::round();
  }
}
