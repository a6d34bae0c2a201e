// Spins below a stack as deep as a compiler's, and prints the median time for which it was
// interrupted, in nanoseconds.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kDuration{1};
/// Reading the clock takes far less, and an interrupt more.
constexpr std::chrono::nanoseconds kShortestInterruption{700};
constexpr int kFrames = 28;
constexpr size_t kFrameSize = 224;

[[gnu::noinline]] void watch_clock(std::vector<std::int64_t>& gaps) {
  Clock::time_point before = Clock::now();
  for (const Clock::time_point end = before + kDuration; before < end;) {
    const Clock::time_point now = Clock::now();
    if (now - before > kShortestInterruption) gaps.push_back((now - before).count());
    before = now;
  }
}

[[gnu::noinline]] void descend(int frames, std::vector<std::int64_t>& gaps) {
  std::array<volatile char, kFrameSize> room{};
  frames == 0 ? watch_clock(gaps) : descend(frames - 1, gaps);
  room[0] = room[1];
}

}  // namespace

int main() {
  constexpr size_t kRoom = 100'000;
  std::vector<std::int64_t> gaps(kRoom);
  gaps.clear();
  descend(kFrames, gaps);
  if (gaps.empty()) return 1;
  std::ranges::sort(gaps);
  std::cout << gaps[gaps.size() / 2] << '\n';
}
