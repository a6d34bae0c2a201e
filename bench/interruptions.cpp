// Watches its own clock, below a stack as deep as a compiler's, to see how much time a recorder
// takes from it. It prints nanoseconds.
//
//   interruptions           the median interruption in one second
//   interruptions spin MS   for each line of input: all the interruptions in MS milliseconds
//   interruptions call N    for each line of input: the time for N system calls
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Gaps = std::vector<std::int64_t>;

/// Reading the clock takes far less, and an interrupt more.
constexpr std::chrono::nanoseconds kShortestInterruption{700};
constexpr size_t kRoomForGaps = 100'000;
constexpr int kFrames = 28;
constexpr size_t kFrameSize = 224;

[[gnu::noinline]] void watch_clock(Clock::duration duration, Gaps& gaps) {
  gaps.clear();
  Clock::time_point before = Clock::now();
  for (const Clock::time_point end = before + duration; before < end;) {
    const Clock::time_point now = Clock::now();
    if (now - before > kShortestInterruption) gaps.push_back((now - before).count());
    before = now;
  }
}

/// A tracepoint is no interruption: it makes each call longer.
std::int64_t time_calls(long calls) {
  const Clock::time_point start = Clock::now();
  for (long call = 0; call < calls; ++call) ::syscall(SYS_getppid);
  return (Clock::now() - start).count();
}

[[gnu::noinline]] void descend(int frames, const std::function<void()>& work) {
  std::array<volatile char, kFrameSize> room{};
  frames == 0 ? work() : descend(frames - 1, work);
  room[0] = room[1];
}

void measure_for_each_line(const std::string& mode, long amount, Gaps& gaps) {
  for (std::string line; std::getline(std::cin, line);) {
    if (mode == "spin") {
      watch_clock(std::chrono::milliseconds(amount), gaps);
      std::cout << std::accumulate(gaps.begin(), gaps.end(), std::int64_t{0}) << '\n';
    } else {
      std::cout << time_calls(amount) << '\n';
    }
    std::cout.flush();
  }
}

}  // namespace

int main(int count, char** words) {
  // Filled once, so that no page fault counts as an interruption.
  Gaps gaps(kRoomForGaps);
  if (count == 3) {
    descend(kFrames, [&] { measure_for_each_line(words[1], std::stol(words[2]), gaps); });
    return 0;
  }
  descend(kFrames, [&] { watch_clock(std::chrono::seconds(1), gaps); });
  if (gaps.empty()) return 1;
  std::ranges::sort(gaps);
  std::cout << gaps[gaps.size() / 2] << '\n';
}
