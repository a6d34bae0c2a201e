// Counts a recording's samples by function: `read_recording [FILE]`.
#include <reperf/sampling.h>

#include <iostream>
#include <map>

int main(int argc, char** argv) try {
  std::map<std::string, int> functions;
  const auto count = [&](const reperf::StackSample& sample) {
    ++functions[std::string(sample.stack[0].function)];
  };
  const reperf::SampleSummary summary =
      reperf::read_recording(argc > 1 ? argv[1] : "perf.data", count);
  for (const auto& [function, samples] : functions) std::cout << samples << ' ' << function << '\n';
  for (const std::string& warning : summary.warnings) std::cerr << warning << '\n';
} catch (const reperf::Failure& failure) {
  std::cerr << failure.what() << '\n' << failure.fix() << '\n';
  return 1;
}
