// Samples its own thread, and prints the stacks that it was in.
#include <reperf/sampling.h>

#include <ctime>
#include <iostream>
#include <map>

[[gnu::noinline]] void keep_busy() {
  while (std::clock() < CLOCKS_PER_SEC / 5) {
    for (int step = 0; step < 1'000'000; ++step) asm volatile("");
  }
}

int main() try {
  std::map<std::string, int> stacks;
  const auto count = [&](const reperf::StackSample& sample) {
    std::string text;
    for (const reperf::StackFrame& frame : sample.stack) text.append(" < ").append(frame.function);
    ++stacks[text];
  };
  reperf::StackSampler sampler(count, {.unwind = true});
  keep_busy();
  sampler.stop();
  for (const auto& [stack, samples] : stacks) std::cout << samples << stack << '\n';
} catch (const reperf::Failure& failure) {
  std::cerr << failure.what() << '\n' << failure.fix() << '\n';
  return 1;
}
