#include "analysis/sched/delay_sums.h"

#include <algorithm>
#include <map>

namespace reperf {
namespace {

void merge_delays(DelayRow& sum, const DelayRow& row) {
  if (row.delays.max() > sum.delays.max()) sum.longest_end = row.longest_end;
  sum.threads += row.threads;
  sum.runtime += row.runtime;
  sum.switches += row.switches;
  sum.delays.merge(row.delays);
}

u64 delay_rank(const DelayRow& row, DelayKey key) {
  switch (key) {
    case DelayKey::mean: return static_cast<u64>(row.delays.mean());
    case DelayKey::max: return row.delays.max();
    case DelayKey::switches: return row.switches;
    case DelayKey::runtime: return row.runtime;
    case DelayKey::pid: break;
  }
  return static_cast<u32>(raw(row.name.tid));
}

/// The latest stays on each CPU, from which a delay is explained as it ends.
class CpuHolders {
 public:
  void add_stay(const SchedThread& thread, Cpu cpu, Timestamp start, Timestamp end) {
    Log& log = log_of(cpu);
    if (log.stays.size() == 2 * kLeastKept)
      log.stays.erase(log.stays.begin(), log.stays.begin() + kLeastKept);
    log.stays.push_back({start, end, thread.name, &thread});
  }

  /// `thread` is null if it is not known who runs there.
  void set_current(const SchedThread* thread, Cpu cpu, Timestamp since) {
    if (cpu != Cpu::any) {
      log_of(cpu).current = {since, Timestamp{~u64{0}}, thread != nullptr ? thread->name : nullptr,
                             thread};
    } else if (thread == nullptr) {
      for (Log& log : logs_) log.current = {};
    }
  }

  void explain(ExplainedDelay& delay, const SchedThread& waiter,
               std::span<const QueueMove> moves) const {
    Shares shares;
    Timestamp from{raw(delay.end) - delay.nanos};
    for (const QueueMove& move : moves) {
      const Timestamp until = std::clamp(move.time, from, delay.end);
      add_shares(shares, move.from, std::exchange(from, until), until);
    }
    add_shares(shares, delay.cpu, from, delay.end);
    shares.erase(waiter.index);
    delay.unknown_nanos = delay.nanos;
    for (auto& [index, holder] : shares) {
      delay.unknown_nanos -= std::min(delay.unknown_nanos, holder.nanos);
      delay.holders.push_back(std::move(holder));
    }
    std::ranges::stable_sort(delay.holders, std::greater(), &ExplainedDelay::Holder::nanos);
  }

 private:
  /// What lies more stays back than this may be shown as unknown.
  static constexpr size_t kLeastKept = 4096;

  struct Stay {
    Timestamp start{};
    Timestamp end{};
    const ThreadName* name = nullptr;
    const SchedThread* thread = nullptr;
  };
  struct Log {
    std::vector<Stay> stays;
    Stay current;
  };
  using Shares = std::map<u32, ExplainedDelay::Holder>;

  Log& log_of(Cpu cpu) {
    if (static_cast<size_t>(raw(cpu)) >= logs_.size()) logs_.resize(raw(cpu) + 1);
    return logs_[raw(cpu)];
  }

  void add_shares(Shares& shares, Cpu cpu, Timestamp from, Timestamp until) const {
    if (static_cast<size_t>(raw(cpu)) >= logs_.size()) return;
    const auto add = [&](const Stay& stay) {
      const Timestamp start = std::max(stay.start, from);
      const Timestamp end = std::min(stay.end, until);
      if (stay.thread == nullptr || end <= start) return;
      ExplainedDelay::Holder& holder = shares[stay.thread->index];
      if (holder.nanos == 0) holder.name = *stay.name;
      holder.nanos += end - start;
    };
    const Log& log = logs_[raw(cpu)];
    add(log.current);
    for (auto stay = log.stays.rbegin(); stay != log.stays.rend() && stay->end > from; ++stay)
      add(*stay);
  }

  std::vector<Log> logs_;
};

class DelaySums final : public SchedObserver {
 public:
  DelaySums(const DelayOptions& options, DelayReport& report)
      : options_(options),
        report_(report),
        selects_(!options.filter.cpus.empty() || !options.filter.times.empty()) {}

  void on_start(SchedScope scope) override { of_tasks_ = scope == SchedScope::tasks; }

  void on_arrival(const SchedThread& thread, Timestamp time, Cpu cpu, const Arrival& arrival,
                  std::span<const QueueMove> moves) override {
    if (!thread.name->is_idle() && covers(time, cpu)) {
      Sum& sum = sum_of(thread);
      sum.has_arrived = true;
      ++sum.row.switches;
      if (arrival.delay.known()) add_delay(sum, time, cpu, arrival.delay.nanos(), moves);
    }
    if (options_.worst > 0 && thread.recorded) holders_.set_current(&thread, cpu, time);
  }

  void on_departure(const SchedThread& thread, const SchedEvent& event,
                    const Departure& departure) override {
    if (options_.worst > 0) {
      holders_.set_current(nullptr, event.cpu, event.time);
      const Timestamp start{departure.run.known() ? raw(event.time) - departure.run.nanos() : 0};
      if (departure.run.has_text()) holders_.add_stay(thread, event.cpu, start, event.time);
    }
    if (thread.name->is_idle() || !covers(event.time, event.cpu)) return;
    Sum& sum = sum_of(thread);
    if (!std::exchange(sum.has_arrived, false) && of_tasks_) ++sum.row.switches;
    const u64 accounted = std::exchange(sum.accounted, 0);
    // The scheduler's accounts leave out interrupts and stolen time, and are what perf shows. But
    // a recording of tasks lacks those that others wrote, and --time must not take in a whole stay.
    const bool trusts_accounts = accounted > 0 && (!of_tasks_ || selects_);
    sum.row.runtime +=
        trusts_accounts || !departure.run.known() ? accounted : departure.run.nanos();
  }

  void on_runtime(const SchedThread& thread, const SchedEvent& event) override {
    if (covers(event.time, event.cpu)) sum_of(thread).accounted += event.nanos;
  }

  void on_gap(Cpu cpu) override { holders_.set_current(nullptr, cpu, {}); }

  void on_end() override {
    std::map<std::string_view, size_t> by_name;
    for (Sum& sum : sums_) {
      if (sum.thread == nullptr || !sum.thread->recorded || !is_wanted(*sum.thread) ||
          (sum.row.switches == 0 && !of_tasks_))
        continue;
      sum.row.name = *sum.thread->name;
      sum.row.runtime += sum.accounted;
      const auto [entry, added] = by_name.try_emplace(sum.thread->name->comm, report_.rows.size());
      if (added || options_.by_thread) {
        report_.rows.push_back(std::move(sum.row));
      } else {
        merge_delays(report_.rows[entry->second], sum.row);
      }
    }
  }

 private:
  struct Sum {
    const SchedThread* thread = nullptr;
    /// The run time of the stay that has not ended yet.
    u64 accounted = 0;
    bool has_arrived = false;
    DelayRow row;
  };

  [[nodiscard]] bool covers(Timestamp time, Cpu cpu) const {
    return !selects_ || options_.filter.covers({.time = time, .cpu = cpu});
  }

  [[nodiscard]] bool is_wanted(const SchedThread& thread) const {
    return !thread.name->is_idle() && allows(options_.filter.pids, thread.name->pid) &&
           allows(options_.filter.tids, thread.name->tid);
  }

  Sum& sum_of(const SchedThread& thread) {
    if (thread.index >= sums_.size()) [[unlikely]] {
      sums_.resize(thread.index + 1);
    }
    sums_[thread.index].thread = &thread;
    return sums_[thread.index];
  }

  void add_to_even_bins(u64 nanos) {
    constexpr u64 kWidth = 100'000;
    constexpr u64 kLastBin = 21;
    std::vector<Durations::Bin>& bins = report_.even_bins;
    const u64 index = std::min(nanos / kWidth, kLastBin);
    while (bins.size() <= index)
      bins.push_back({bins.size() * kWidth, (bins.size() + 1) * kWidth, 0});
    ++bins[index].count;
    bins[index].until = std::max(bins[index].until, nanos + 1);
  }

  void add_delay(Sum& sum, Timestamp end, Cpu cpu, u64 nanos, std::span<const QueueMove> moves) {
    if (nanos > sum.row.delays.max()) sum.row.longest_end = end;
    options_.distributions ? sum.row.delays.add_to_distribution(nanos) : sum.row.delays.add(nanos);
    if (options_.even_bins && is_wanted(*sum.thread)) add_to_even_bins(nanos);
    std::vector<ExplainedDelay>& worst = report_.worst;
    if (options_.worst == 0 || nanos <= (worst.size() < options_.worst ? 0 : worst.back().nanos) ||
        !is_wanted(*sum.thread))
      return;
    ExplainedDelay delay{*sum.thread->name, cpu, end, nanos};
    holders_.explain(delay, *sum.thread, moves);
    if (worst.size() == options_.worst) worst.pop_back();
    worst.insert(std::ranges::upper_bound(worst, nanos, std::greater(), &ExplainedDelay::nanos),
                 std::move(delay));
  }

  const DelayOptions& options_;
  DelayReport& report_;
  bool selects_;
  bool of_tasks_ = false;
  /// By thread index.
  std::vector<Sum> sums_;
  CpuHolders holders_;
};

}  // namespace

DelayRow DelayReport::total() const {
  DelayRow sum{.threads = 0};
  for (const DelayRow& row : rows) merge_delays(sum, row);
  return sum;
}

DelayReport sum_delays(Session& session, const DelayOptions& options) {
  DelayReport report;
  DelaySums sums(options, report);
  report.quality = replay_schedule(session, sums);
  std::ranges::stable_sort(report.rows, [&](const DelayRow& left, const DelayRow& right) {
    for (const DelayKey key : options.order) {
      if (delay_rank(left, key) != delay_rank(right, key))
        return delay_rank(left, key) > delay_rank(right, key);
    }
    return left.name.tid < right.name.tid;
  });
  return report;
}

}  // namespace reperf
