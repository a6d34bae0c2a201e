#include "capture/counting/thread_adoption.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <ctime>
#include <set>

#include "base/clock_reading.h"
#include "base/strings/formatted.h"
#include "capture/sampling/sampler.h"
#include "capture/sampling/thread_creation.h"
#include "format/records/task_records.h"

// A thread that is born while events are being opened has inherited them or not, and the kernel
// does not say which. Without events of its own it may be missed, and with them it may be counted
// twice.
//
// Usually a second look finds no new thread. Otherwise a dummy event reports each birth with its
// parent and time, which tell on which side of the parent's opening it fell. Where it fell in
// between, the parent's events are closed, which takes every inherited copy with them, and opened
// again on their own, so quickly that the next birth seldom does.
//
// Invariant: a thread keeps events of its own only if it has inherited none.

namespace reperf {
namespace {

constexpr Milliseconds kLongestAdoption{5000};
/// Up to this many threads, asking each whether it is busy takes less than a millisecond.
constexpr size_t kFewThreads = 64;

/// The CPU time of all the processes that these threads, which are in order, belong to.
u64 cpu_time_of_processes(std::span<const Task> threads) {
  u64 nanos = 0;
  Pid last = Pid::none;
  for (const Task thread : threads) {
    clockid_t clock{};
    timespec time{};
    if (std::exchange(last, thread.pid) != thread.pid &&
        ::clock_getcpuclockid(raw(thread.pid), &clock) == 0 && ::clock_gettime(clock, &time) == 0)
      nanos += time.tv_sec * kNanosPerSecond + time.tv_nsec;
  }
  return nanos;
}

/// Reports each birth in the target, with its parent and time (PERF_RECORD_FORK).
SamplingPlan plan_birth_reports(const Target& target) {
  return plan_sampling(EventSpecs(1, user_dummy_event()),
                       {.period = 1, .clock = CLOCK_MONOTONIC, .tracking = Tracking::names}, target,
                       {}, Topology(), [](std::string_view) {});
}

class Adoption {
 public:
  /// `target` is on all CPUs, and follows new threads.
  Adoption(EventGrid& grid, const Target& target, const OpenOptions& options, unsigned jobs)
      : grid_(grid),
        target_(target),
        options_(options),
        jobs_(jobs),
        reports_(plan_birth_reports(target), target, Pid::none, {.jobs = jobs}) {}

  /// False if threads kept being born at the wrong moment. Some may then be missed; none is counted
  /// twice.
  bool run(DroppedEvents& dropped) {
    reports_.start_tracking();
    start_over();
    const Clock::time_point deadline = Clock::now() + kLongestAdoption;
    for (bool changed = true; changed;) {
      if (Clock::now() >= deadline || reports_.rings().may_have_dropped()) return false;
      changed = mend(dropped);
    }
    return true;
  }

 private:
  /// A birth that ended before `start` copied none of a thread's events; one after `end`, all.
  struct Opening {
    size_t thread;
    Timestamp start;
    Timestamp end;
  };
  struct Birth {
    Tid parent;
    Timestamp time;
  };
  /// The ancestor whose events a thread may have inherited, and whether it surely has all of them.
  struct Heritage {
    Tid ancestor;
    bool is_certain;
  };

  /// Nothing is known of the births so far, so all events are opened anew.
  void start_over() {
    for (size_t thread = 0; thread < grid_.threads().size(); ++thread) {
      if (!grid_.has_lost_thread(thread)) grid_.drop_thread(thread);
    }
    openings_.clear();
    elders_ = current_threads(target_);
  }

  /// A thread that is born while the reports are switched on can keep them off, and the kernel may
  /// then swap its events with its parent's. The parent's further children would pass for elders.
  [[nodiscard]] bool has_missed_births() const {
    return std::ranges::any_of(openings_, [&](const auto& entry) {
      return !births_.contains(entry.first) &&
             !std::ranges::binary_search(elders_, grid_.threads()[entry.second.thread]);
    });
  }

  /// One round. False if there was nothing to do.
  bool mend(DroppedEvents& dropped) {
    std::vector<Task> threads = current_threads(target_);
    read_births();
    if (has_missed_births()) {
      reports_.set_enabled(true, {});
      start_over();
      threads = elders_;
    }
    bool changed = false;
    for (const Task thread : threads) {
      const auto heritage = heritage_of(thread.tid);
      if (!heritage || (heritage->is_certain && !openings_.contains(thread.tid))) continue;
      // A thread shows in /proc just before its birth is reported, so it may have been given events
      // in error.
      close(heritage->is_certain ? thread.tid : heritage->ancestor);
      changed = true;
    }
    std::vector<Task> parents;
    std::vector<Task> others;
    for (const Task thread : threads) {
      if (!openings_.contains(thread.tid) && !heritage_of(thread.tid))
        (parents_.contains(thread.tid) ? parents : others).push_back(thread);
    }

    for (const Task parent : parents) {
      // The best moment is just after it has gone to sleep.
      await_thread_creation({&parent, 1}, 1, Clock::now() + kLongestBirth);
      open({parent}, [&] { open_parent(parent, dropped); });
    }
    if (!others.empty()) open(others, [&] { dropped.merge(open_grid(grid_, options_)); });
    return changed || !parents.empty() || !others.empty();
  }

  void read_births() {
    std::string records;
    reports_.drain(records);
    for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
      if (record.type != RecordType::fork) return;
      const TaskRecord task = decode_task(record);
      births_[task.tid] = {task.parent_tid, task.time};
      parents_.insert(task.parent_tid);
    });
  }

  [[nodiscard]] std::optional<Heritage> heritage_of(Tid tid) const {
    // Each ancestor must be older, or an id that was reused could lead in a circle.
    Timestamp born{~u64{0}};
    for (auto birth = births_.find(tid); birth != births_.end() && birth->second.time < born;
         birth = births_.find(birth->second.parent)) {
      born = birth->second.time;
      const auto opening = openings_.find(birth->second.parent);
      if (opening != openings_.end() && born >= opening->second.start)
        return Heritage{opening->first, born > opening->second.end};
    }
    return std::nullopt;
  }

  void open(const std::vector<Task>& threads, const std::function<void()>& open_cells) {
    grid_.add_threads(threads);
    const Timestamp start = time_on(CLOCK_MONOTONIC);
    open_cells();
    await_thread_creation(threads, jobs_, Clock::now() + kLongestBirth);
    const Timestamp end = time_on(CLOCK_MONOTONIC);
    size_t index = grid_.threads().size() - threads.size();
    for (const Task thread : threads) openings_[thread.tid] = {index++, start, end};
  }

  void open_parent(Task parent, DroppedEvents& dropped) {
    if (open_last_thread(grid_, options_)) return;
    grid_.drop_thread(grid_.threads().size() - 1);
    grid_.add_threads({parent});
    dropped.merge(open_grid(grid_, options_));
  }

  void close(Tid tid) {
    grid_.drop_thread(openings_.at(tid).thread);
    openings_.erase(tid);
  }

  EventGrid& grid_;
  const Target& target_;
  const OpenOptions& options_;
  unsigned jobs_;
  Sampler reports_;
  /// The threads that existed when all events had been closed, in order.
  std::vector<Task> elders_;
  absl::flat_hash_map<Tid, Opening> openings_;
  absl::flat_hash_map<Tid, Birth> births_;
  absl::flat_hash_set<Tid> parents_;
};

}  // namespace

DroppedEvents open_grid_and_adopt(EventGrid& grid, const Target& target, const OpenOptions& options,
                                  unsigned jobs) {
  const std::vector<Task> known = grid.threads();
  const u64 cpu_time = cpu_time_of_processes(known);
  DroppedEvents dropped = open_grid(grid, options);
  if (known.size() <= kFewThreads || cpu_time_of_processes(known) != cpu_time)
    await_thread_creation(known, jobs, Clock::now() + kLongestBirth);
  if (std::ranges::includes(known, current_threads(target))) return dropped;

  const auto warn = [&](std::string_view reason) {
    if (options.warn)
      options.warn(formatted("Threads that started just now may not be counted: {}.", reason));
  };
  Target everywhere = target;
  everywhere.cpus.reset();
  everywhere.inherit = true;
  std::optional<Adoption> adoption;
  try {
    adoption.emplace(grid, everywhere, options, jobs);
  } catch (const Error& error) {
    warn(error.what());
    return dropped;
  }
  if (!adoption->run(dropped)) warn("they start faster than they can be told apart");
  return dropped;
}

}  // namespace reperf
