#include "analysis/profile/critical_path.h"

#include <absl/container/node_hash_map.h>
#include "analysis/profile/stacks/stack_ledger.h"
#include "base/strings/formatted.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {
namespace {

/// A wall-clock sample.
struct LifePiece {
  RecordTime end;
  u64 nanos = 0;
  Task task;
  WallNote note = WallNote::exact;
  ThreadState state = ThreadState::running;
  /// None if the filter refuses it.
  std::optional<HeldStack> stack;

  [[nodiscard]] Timestamp start() const { return Timestamp{raw(end.time) - nanos}; }
};

/// One thread's pieces, by time.
struct ThreadLife {
  /// Waits that lie exactly where they say.
  std::vector<LifePiece> waits;
  /// Running time and sampled waits, which fill the time between those.
  std::vector<LifePiece> fillers;
  Timestamp birth{};
  Timestamp end{};
  Timestamp last_running{};
  Pid pid = Pid::none;
};

using ThreadLives = absl::node_hash_map<Tid, ThreadLife>;

void arrange_life(ThreadLife& life) {
  std::ranges::sort(life.waits, {}, &LifePiece::end);
  std::ranges::sort(life.fillers, {}, &LifePiece::end);
  if (life.fillers.empty()) {
    life.birth = life.waits.front().start();
    return;
  }
  // The first filler has all the time before it that was no wait.
  const LifePiece& first = life.fillers.front();
  u64 birth = raw(first.start());
  for (const LifePiece& wait : life.waits) {
    if (wait.end > first.end) break;
    birth -= std::min(birth, wait.nanos);
  }
  life.birth = life.waits.empty() ? Timestamp{birth}
                                  : std::min(Timestamp{birth}, life.waits.front().start());
}

ThreadLives read_lives(Session& session, const ProfileOptions& options, StackLedger& ledger) {
  // The path is found whole, and cut to the wanted times afterwards.
  SampleFilter filter = options.filter;
  filter.times.clear();
  SampleReaders readers(session, filter, options.chains);
  std::vector<std::vector<LifePiece>> by_worker(session.jobs());
  session.visit_samples([&](std::span<const TimedRecord> records, unsigned worker) {
    SampleReader& reader = readers[worker];
    reader.start_run(options.naming());
    for (const TimedRecord& timed : records) {
      if (!is_wall_clock(timed.event->attr)) continue;
      const bool is_wanted = reader.seek(timed) && reader.is_wanted();
      const Sample& sample = reader.whole();
      if (sample.raw_data.size() < sizeof(WallNote) || sample.period == 0) continue;
      by_worker[worker].push_back(
          {timed.moment,
           std::min(sample.period, raw(timed.moment.time)),
           {sample.pid, sample.tid},
           load<WallNote>(sample.raw_data.data(), session.recording().header.order),
           state_of(*timed.event, sample.ip),
           is_wanted ? std::optional(ledger.hold(reader, worker)) : std::nullopt});
    }
  });
  ledger.end_visit();

  ThreadLives lives;
  for (std::vector<LifePiece>& pieces : by_worker) {
    for (const LifePiece& piece : std::exchange(pieces, {})) {
      ThreadLife& life = lives[piece.task.tid];
      const bool is_running = piece.state == ThreadState::running;
      (is_running || piece.note == WallNote::scattered ? life.fillers : life.waits)
          .push_back(piece);
      if (is_running) life.last_running = std::max(life.last_running, piece.end.time);
      std::tie(life.end, life.pid) =
          std::max(std::pair(life.end, life.pid), std::pair(piece.end.time, piece.task.pid));
    }
  }
  for (auto& [tid, life] : lives) arrange_life(life);
  return lives;
}

/// The command's last thread; or, of those that were there at the end, the last to run.
const ThreadLife* last_thread(const ThreadLives& lives, Pid command) {
  const auto last = std::ranges::max_element(lives, {}, [&](const auto& entry) {
    return std::tuple(entry.second.pid == command, entry.second.end, entry.second.last_running,
                      entry.first);
  });
  return last != lives.end() ? &last->second : nullptr;
}

class PathWalk {
 public:
  PathWalk(const ThreadLives& lives, const SampleFilter& filter, StackLedger& ledger)
      : lives_(lives), filter_(filter), ledger_(ledger) {}

  /// Returns the path's weight.
  Weight walk(const ThreadLife* thread) {
    // The threads to go back to if one's origin is not known.
    std::vector<const ThreadLife*> trail;
    if (const ThreadLife* main = find(main_thread(thread->pid))) trail.push_back(main);
    for (Timestamp time = thread->end;;) {
      const auto later = std::ranges::partition_point(
          thread->waits, [&](const LifePiece& wait) { return wait.start() < time; });
      if (later == thread->waits.begin() || (later - 1)->start() >= time) {
        fill(*thread, std::min(thread->birth, time), time);
        time = std::min(thread->birth, time);
        while (!trail.empty() && trail.back()->birth >= time) trail.pop_back();
        if (trail.empty()) return total_;
        thread = trail.back();
        trail.pop_back();
        continue;
      }
      const LifePiece& wait = *(later - 1);
      const Timestamp resumed = std::min(wait.end.time, time);
      fill(*thread, resumed, time);
      time = wait.start();
      weigh(wait, time, resumed - time);
      const ThreadLife* waker = raw(wait.note) > 0 ? find(Tid{raw(wait.note)}) : nullptr;
      if (waker != nullptr && waker->birth < time) trail.push_back(std::exchange(thread, waker));
    }
  }

 private:
  [[nodiscard]] const ThreadLife* find(Tid tid) const {
    const auto found = lives_.find(tid);
    return found != lives_.end() ? &found->second : nullptr;
  }

  void weigh(const LifePiece& piece, Timestamp start, u64 nanos) {
    const TimeSpan wanted = filter_.clip({start, nanos});
    if (wanted.nanos == 0) return;
    total_ += {1, wanted.nanos};
    if (piece.stack) ledger_.weigh(*piece.stack, wanted.nanos, wanted.start);
  }

  /// Shares out a stretch without exact waits. A filler stands for time before it, so what is left
  /// at the end belongs to the next.
  void fill(const ThreadLife& thread, Timestamp from, Timestamp until) {
    // More than this is time in which the events were switched off.
    constexpr u64 kMostUnexplained = 50 * kNanosPerMilli;
    const std::vector<LifePiece>& fillers = thread.fillers;
    auto filler = std::ranges::partition_point(
        fillers, [&](const LifePiece& piece) { return piece.end.time <= from; });
    for (; filler != fillers.end() && filler->end.time <= until; ++filler) {
      const u64 nanos = std::min(filler->nanos, filler->end.time - from);
      weigh(*filler, from, nanos);
      from = from + nanos;
    }
    if (fillers.empty()) return;
    const LifePiece& next = filler != fillers.end() ? *filler : fillers.back();
    weigh(next, from, until - from <= next.nanos + kMostUnexplained ? until - from : 0);
  }

  const ThreadLives& lives_;
  const SampleFilter& filter_;
  StackLedger& ledger_;
  Weight total_;
};

WallClock require_wakers(const Recording& recording) {
  for (const RecordedEvent& event : recording.events) {
    if (!is_wall_clock(event.attr)) continue;
    if (const WallClock clock = decode_wall_clock(event.attr); clock.has_wakers) return clock;
    throw Error(formatted("'{}' does not say who woke whom, since its recorder could not use the "
                          "scheduler's tracepoints",
                          recording.name),
                "Record again with 'sudo reperf record --wall'.");
  }
  throw Error(formatted("'{}' has no waits to follow", recording.name),
              "Record again with 'reperf record --wall', as root.");
}

}  // namespace

Profile critical_path_profile(Session& session, const ProfileOptions& options) {
  const WallClock clock = require_wakers(session.recording());
  ProfileOptions held = options;
  held.keeps_hits = false;
  StackLedger ledger(session, held);
  const ThreadLives lives = read_lives(session, held, ledger);
  const ThreadLife* last = last_thread(lives, clock.command);
  const Weight total =
      last != nullptr ? PathWalk(lives, options.filter, ledger).walk(last) : Weight{};
  Profile profile = ledger.take("critical-path", WeightUnit::nanoseconds);
  profile.events[0].total = total;
  profile.events[0].is_wall_clock = true;
  return profile;
}

}  // namespace reperf
