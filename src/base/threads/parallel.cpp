#include "base/threads/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace reperf {
namespace {

/// Most waits for a turn are shorter than the time that it takes to wake a thread.
template <class Condition>
void yield_briefly_until(Condition is_met) {
  constexpr int kMostYields = 200;
  for (int yields = 0; yields < kMostYields && !is_met(); ++yields) std::this_thread::yield();
}

/// The kernel often queues a new thread behind its parent, and takes 20 ms to notice an idle CPU.
/// So the thread is sent to another, and then left free again.
void move_off_this_cpu(std::jthread& thread) {
  cpu_set_t allowed;
  const int own = ::sched_getcpu();
  if (own < 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(own, &others);
  if (::pthread_setaffinity_np(thread.native_handle(), sizeof others, &others) == 0)
    ::pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
}

}  // namespace

unsigned available_cpus() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

void parallel_for(size_t items, unsigned jobs, const LoopBody& body) {
  std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  size_t failed_item = items;

  std::atomic<unsigned> placed = 0;
  const auto work = [&](unsigned worker) {
    // The body may choose a CPU itself.
    while (placed < worker) std::this_thread::yield();
    for (size_t item = next++; item < items; item = next++) {
      try {
        body(item, worker);
      } catch (...) {
        next = items;
        const std::scoped_lock lock(failure_mutex);
        if (item < failed_item) {
          failed_item = item;
          failure = std::current_exception();
        }
      }
    }
  };

  std::vector<std::jthread> threads;
  for (unsigned worker = 1; worker < std::min<size_t>(jobs, items); ++worker) {
    try {
      move_off_this_cpu(threads.emplace_back(work, worker));
      placed = worker;
    } catch (const std::system_error&) {
      break;  // At a limit on tasks or memory, the threads that did start share the work.
    }
  }
  work(0);
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

void parallel_stretches(size_t items, size_t size, unsigned jobs,
                        const std::function<void(size_t first, size_t end)>& body) {
  parallel_for((items + size - 1) / size, jobs, [&](size_t stretch, unsigned) {
    body(stretch * size, std::min(items, (stretch + 1) * size));
  });
}

void parallel_pipeline(size_t items, unsigned jobs, const LoopBody& produce,
                       const LoopBody& consume) {
  std::mutex mutex;
  std::condition_variable turn_changed;
  std::atomic<size_t> turn = 0;
  bool abandoned = false;

  parallel_for(items, jobs, [&](size_t item, unsigned worker) {
    std::exception_ptr failure;
    try {
      produce(item, worker);
    } catch (...) {
      failure = std::current_exception();
    }
    // A failure waits for its turn too, so that all output before it is delivered.
    yield_briefly_until([&] { return turn == item; });
    std::unique_lock lock(mutex);
    turn_changed.wait(lock, [&] { return turn == item || abandoned; });
    if (abandoned) return;
    lock.unlock();
    try {
      if (!failure) consume(item, worker);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    ++turn;
    abandoned = failure != nullptr;
    lock.unlock();
    turn_changed.notify_all();
    if (failure) std::rethrow_exception(failure);
  });
}

}  // namespace reperf
