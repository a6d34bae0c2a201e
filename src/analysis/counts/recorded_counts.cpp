#include "analysis/counts/recorded_counts.h"

#include <cmath>

#include "base/strings/text.h"
#include "reading/session/serial_visit.h"

namespace reperf {
namespace {

class Replay {
 public:
  explicit Replay(const Session& session) : session_(session) {}

  /// True if the record completes a snapshot.
  bool take(const Record& record) {
    switch (record.type) {
      case RecordType::event_update: update_event(decode_event_update(record)); break;
      case RecordType::thread_map: threads_ = decode_thread_map(record); break;
      case RecordType::cpu_map: cpus_ = decode_cpu_map(record); break;
      case RecordType::stat_config: config_ = decode_stat_config(record); break;
      case RecordType::stat: add(decode_stat(record)); break;
      case RecordType::stat_round:
        elapsed_nanos_ = decode_stat_round(record).elapsed_nanos;
        close_round();
        return true;
      default: break;
    }
    return false;
  }

  [[nodiscard]] CountSnapshot snapshot() const {
    return {counts_, elapsed_nanos_, std::nullopt, thread_names_};
  }
  [[nodiscard]] const StatConfig& config() const { return config_; }

 private:
  EventSpec* find_event(EventId id) {
    const EventList& events = session_.recording().events;
    for (const RecordedEvent& event :
         std::span(events.begin(), events.end()).subspan(counts_.events.size())) {
      counts_.events.push_back({.name = event.name, .attr = event.attr});
      // Only the name tells of this term.
      counts_.events.back().terms.per_core = std::ranges::any_of(
          split(event.name, "/,"),
          [](std::string_view term) { return is_one_of(term, "percore percore=1"); });
    }
    const RecordedEvent* event = events.find(id);
    return event != nullptr ? &counts_.events[raw(event->index)] : nullptr;
  }

  void update_event(const EventUpdate& update) {
    EventSpec* event = find_event(update.id);
    if (event == nullptr) return;
    if (update.unit) event->unit = printable(update.unit->substr(0, 32));
    if (update.scale && std::isfinite(*update.scale) && *update.scale > 0)
      event->scale = *update.scale;
  }

  void add(const StatRecord& stat) {
    const EventSpec* spec = find_event(stat.count.id);
    if (spec == nullptr) return;
    const size_t event = spec - counts_.events.data();
    const auto key = std::tuple(event, stat.cpu, stat.thread);
    if (!cells_.contains(key) && !cells_fixed_) {
      const Tid tid = stat.thread < threads_.size() ? threads_[stat.thread].tid : Tid::none;
      if (tid != Tid::none) thread_names_[tid] = printable(threads_[stat.thread].name);
      cells_[key] = counts_.cells.size();
      // For a task, perf has written both -1 and the index 0 of a map that holds only -1.
      counts_.cells.push_back(
          {event, cpus_ == CpuList{Cpu::any} ? Cpu::any : stat.cpu, {Pid::none, tid}});
    }
    if (const auto cell = cells_.find(key); cell != cells_.end())
      counts_.cells[cell->second].count = stat.count;
  }

  void close_round() {
    if (std::exchange(cells_fixed_, true)) return;
    find_event(EventId{});
    for (const RecordedEvent& event : session_.recording().events) {
      if (event.ids.empty())
        counts_.unsupported.emplace(raw(event.index),
                                    Error("the recorded machine did not have that event"));
    }
  }

  const Session& session_;
  Counts counts_;
  std::vector<NamedThread> threads_;
  CpuList cpus_;
  StatConfig config_;
  std::map<Tid, std::string> thread_names_;
  std::map<std::tuple<size_t, Cpu, u32>, size_t> cells_;
  bool cells_fixed_ = false;
  u64 elapsed_nanos_ = 0;
};

}  // namespace

void replay_counts(Session& session,
                   const std::function<void(const CountSnapshot&, const StatConfig&)>& deliver) {
  Replay replay(session);
  session.visit_in_file_order(serial_visit(session, [&](std::span<const TimedRecord> run) {
    for (const TimedRecord& timed : run) {
      session.guarded(timed, [&] {
        if (replay.take(session.record(timed))) deliver(replay.snapshot(), replay.config());
      });
    }
  }));
}

}  // namespace reperf
