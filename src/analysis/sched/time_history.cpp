#include "analysis/sched/time_history.h"

#include <algorithm>
#include "reading/session/session.h"

namespace reperf {
namespace {

class TimeHistory final : public SchedObserver {
 public:
  TimeHistory(const TimeHistoryOptions& options, TimeHistorySink& sink, TimeHistorySummary& summary)
      : options_(options), sink_(sink), summary_(summary) {}

  void on_start(SchedScope scope) override { of_tasks_ = scope == SchedScope::tasks; }

  void on_departure(const SchedThread& thread, const SchedEvent& event,
                    const Departure& departure) override {
    const bool to_idle = departure.next != nullptr && departure.next->name->is_idle();
    const bool is_idle = thread.name->is_idle();
    if (options_.sums_up) count_idle_time(thread, event, departure.run, to_idle);
    TimeHistoryRow row{.time = event.time,
                       .cpu = event.cpu,
                       .state = is_idle ? 'I' : departure.state,
                       .thread = thread.name,
                       .wait = departure.arrival.wait,
                       .delay = departure.arrival.delay,
                       .before_migration = departure.arrival.before_migration,
                       .run = departure.run};
    if (departure.next != nullptr) {
      row.other = departure.next->name;
      row.chain = event.chain;
      row.priority = event.priority;
      row.next_comm = event.other_comm;
    }
    if (!cut_to_window(row) || !is_wanted(row.cpu) || !is_wanted(thread) ||
        !is_wanted(row.priority))
      return;
    if (options_.idle_only) {
      if (is_idle ? !row.run.known() : !to_idle) return;
      if (!is_idle) row.wait = row.delay = row.before_migration = row.run = Measured::of(0);
    } else if (options_.sums_up && !is_idle) {
      add_stay(times_of(thread), row, departure.arrival.state);
    }
    ++summary_.switches;
    if (options_.lists_rows) rows_.push_back(row);
  }

  void on_action(const SchedThread& actor, const SchedThread& subject,
                 const SchedEvent& event) override {
    const bool moves = event.kind == SchedEventKind::migration;
    if ((!moves && !options_.wakeups) || event.time < options_.window.first ||
        event.time > options_.window.last || !is_wanted(event.cpu))
      return;
    if (moves && options_.sums_up) ++times_of(subject).migrations;
    if (!options_.lists_rows || (moves && !options_.migrations) ||
        (!is_wanted(actor) && !is_wanted(subject)))
      return;
    rows_.push_back({.time = event.time,
                     .cpu = event.cpu,
                     .kind = event.kind,
                     .thread = actor.name,
                     .other = subject.name,
                     .from = event.from,
                     .to = event.to});
  }

  void on_runtime(const SchedThread& /*thread*/, const SchedEvent& event) override {
    if (options_.sums_up && event.writer.tid != Tid{0}) cpu_of(event.cpu).times.active = true;
  }

  void on_gap(Cpu cpu) override {
    for (CpuState& state : cpu == Cpu::any ? std::span(cpus_) : std::span(&cpu_of(cpu), 1)) {
      state.times.active = true;
      state.idle_after = nullptr;
    }
  }

  void on_pause() override { sink_.add(rows_); }
  void help() override { sink_.help(); }

  void on_end() override {
    sink_.add(rows_);
    sink_.finish();
    for (CpuState& cpu : cpus_) {
      if (cpu.idle_after != nullptr && !options_.idle_only)
        cpu.times.nanos += within_window(cpu.idle_since, last_switch_);
      if (!of_tasks_) summary_.cpus.push_back(std::move(cpu.times));
    }
    for (auto& [thread, times] : threads_) {
      if (times.stays == 0) continue;
      times.name = *thread->name;
      times.parent = thread->parent;
      times.exited = thread->exited;
      summary_.threads.push_back(std::move(times));
    }
    summary_.nanos = within_window(first_switch_.value_or(last_switch_), last_switch_);
  }

 private:
  struct CpuState {
    CpuIdleTimes times;
    /// While the CPU is known to be idle: who left it so, when and where.
    const SchedThread* idle_after = nullptr;
    Timestamp idle_since{};
    const ChainText* chain = nullptr;
  };

  [[nodiscard]] bool is_wanted(Cpu cpu) const {
    return options_.filter.cpus.empty() || contains(options_.filter.cpus, cpu);
  }

  [[nodiscard]] bool is_wanted(const SchedThread& thread) const {
    return allows(options_.filter.pids, thread.name->pid) &&
           allows(options_.filter.tids, thread.name->tid);
  }

  [[nodiscard]] bool is_wanted(std::optional<i32> priority) const {
    return options_.priorities.empty() ||
           std::ranges::any_of(options_.priorities, [&](const auto& range) {
             return priority && range.first <= *priority && *priority <= range.second;
           });
  }

  [[nodiscard]] u64 within_window(Timestamp start, Timestamp end) const {
    return Measured::between(std::max(start, options_.window.first),
                             std::min(end, options_.window.last))
        .nanos();
  }

  /// False if the stay lies outside.
  bool cut_to_window(TimeHistoryRow& row) const {
    const Timestamp start{raw(row.time) - row.run.nanos()};
    if (row.time < options_.window.first || start > options_.window.last) return false;
    if (row.run.known()) row.run = Measured::of(within_window(start, row.time));
    row.time = std::min(row.time, options_.window.last);
    return true;
  }

  CpuState& cpu_of(Cpu cpu) {
    if (static_cast<size_t>(raw(cpu)) >= cpus_.size()) cpus_.resize(raw(cpu) + 1);
    return cpus_[raw(cpu)];
  }

  ThreadTimes& times_of(const SchedThread& thread) {
    if (thread.index >= threads_.size()) threads_.resize(thread.index + 1);
    threads_[thread.index].first = &thread;
    return threads_[thread.index].second;
  }

  void add(Durations& durations, Measured time) const {
    if (!time.known()) return;
    options_.distributions ? durations.add_to_distribution(time.nanos())
                           : durations.add(time.nanos());
  }

  void add_stay(ThreadTimes& times, const TimeHistoryRow& row, char left_as) const {
    ++times.stays;
    add(times.runs, row.run);
    add(times.delays, row.delay);
    u64& waits = left_as == SchedEvent::kRunnable ? times.preempted
                 : left_as == 'D'                 ? times.io_wait
                                                  : times.sleep;
    waits += row.wait.nanos();
  }

  void count_idle_time(const SchedThread& thread, const SchedEvent& event, Measured run,
                       bool to_idle) {
    last_switch_ = event.time;
    if (!first_switch_) first_switch_ = event.time;
    CpuState& cpu = cpu_of(event.cpu);
    cpu.times.active = true;
    if (thread.name->is_idle() && run.has_text()) {
      const u64 nanos = within_window(
          run.known() ? Timestamp{raw(event.time) - run.nanos()} : *first_switch_, event.time);
      if (run.known() || !options_.idle_only) cpu.times.nanos += nanos;
      if (options_.idle_only && nanos > 0 && cpu.idle_after != nullptr && is_wanted(event.cpu) &&
          is_wanted(*cpu.idle_after)) {
        ThreadTimes& times = times_of(*cpu.idle_after);
        ++times.stays;
        add(times.runs, Measured::of(nanos));
        if (cpu.chain != nullptr) cpu.times.by_chain[*cpu.chain].add(nanos);
      }
    }
    cpu.idle_after = to_idle ? &thread : nullptr;
    cpu.idle_since = event.time;
    cpu.chain = event.chain;
  }

  const TimeHistoryOptions& options_;
  TimeHistorySink& sink_;
  TimeHistorySummary& summary_;
  bool of_tasks_ = false;
  std::vector<TimeHistoryRow> rows_;
  /// By thread index.
  std::vector<std::pair<const SchedThread*, ThreadTimes>> threads_;
  std::vector<CpuState> cpus_;
  std::optional<Timestamp> first_switch_;
  Timestamp last_switch_{};
};

}  // namespace

TimeHistorySummary trace_time_history(Session& session, const TimeHistoryOptions& options,
                                      TimeHistorySink& sink) {
  TimeHistorySummary summary;
  TimeHistory history(options, sink, summary);
  summary.quality = replay_schedule(session, history, options.most_frames);
  if (summary.quality.scope == SchedScope::machine)
    summary.cpus.resize(std::max(summary.cpus.size(), recorded_cpus(session)));
  return summary;
}

}  // namespace reperf
