// Counts events around a region of code.
#include <reperf/counting.h>

#include <iostream>
#include <vector>

int main() try {
  reperf::CounterSet counters("task-clock,page-faults");
  counters.start();
  const std::vector<char> memory(64 << 20, 1);
  counters.stop();
  std::cout << "Filling " << memory.size() << " bytes took " << counters["page-faults"]
            << " page faults and " << counters["task-clock"] << " ns\n";
} catch (const reperf::Failure& failure) {
  std::cerr << failure.what() << '\n' << failure.fix() << '\n';
  return 1;
}
