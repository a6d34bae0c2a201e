#include "capture/sampling/thread_creation.h"

#include <thread>

#include <unistd.h>

#include "base/threads/parallel.h"

namespace reperf {
namespace {

/// Several times the CPU time that starting a thread takes.
constexpr std::chrono::nanoseconds kBirthTime = std::chrono::microseconds(200);
constexpr size_t kThreadsPerJob = 64;

struct Parent {
  Task task;
  /// Its CPU time at the first look; nothing if it was not busy.
  std::optional<u64> started;

  [[nodiscard]] bool has_moved_on() const {
    const auto now = started ? cpu_time_if_busy(task) : std::nullopt;
    return !started || !now || std::chrono::nanoseconds(*now - *started) >= kBirthTime;
  }
};

}  // namespace

void await_thread_creation(std::span<const Task> parents, unsigned jobs,
                           std::chrono::steady_clock::time_point deadline) {
  const Tid caller{::gettid()};
  std::vector<Parent> waiting(parents.size());
  parallel_for(parents.size(),
               std::min(jobs, static_cast<unsigned>(parents.size() / kThreadsPerJob)),
               [&](size_t index, unsigned) {
                 if (parents[index].tid != caller)
                   waiting[index] = {parents[index], cpu_time_if_busy(parents[index])};
               });
  while (!waiting.empty() && std::chrono::steady_clock::now() < deadline) {
    if (waiting.back().has_moved_on()) {
      waiting.pop_back();
    } else {
      std::this_thread::sleep_for(kBirthTime);
    }
  }
}

}  // namespace reperf
