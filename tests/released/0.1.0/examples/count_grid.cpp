// Shows how long each thread of a process runs on each CPU: `count_grid PID CPU...`.
#include <reperf/counting.h>

#include <chrono>
#include <iostream>
#include <thread>

int main(int argc, char** argv) try {
  reperf::Scope scope;
  for (int word = 1; word < argc; ++word)
    (word == 1 ? scope.processes : scope.cpus).push_back(std::stoi(argv[word]));
  reperf::CounterSet counters("task-clock", scope);
  counters.start();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (const reperf::Count& count : counters.read())
    std::cout << "thread " << count.thread << " on CPU " << count.cpu << ": " << count.value
              << " ns\n";
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
