#include "reading/editing/sleep_weights.h"

#include <absl/container/flat_hash_map.h>

#include "base/strings/formatted.h"
#include "format/tracepoints/tracing_data.h"

namespace reperf {
namespace {

class SleepWeights final : public RecordEdit {
 public:
  explicit SleepWeights(Session& session) {
    std::vector<std::vector<Step>> steps(session.jobs());
    const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
      for (const TimedRecord& timed : records) {
        const Record record = session.record(timed);
        if (record.type == RecordType::sample && role_of(*timed.event) != Role::other)
          steps[worker].push_back(read_step(timed, record));
      }
    };
    session.visit_in_time_order({[&] { find_events(session.recording()); }, read,
                                 [&](unsigned worker) {
                                   for (const Step& step : steps[worker]) take(step);
                                   steps[worker].clear();
                                 }});
    if (has(Role::leaves) && has(Role::waited)) return;
    throw Error(
        formatted("'{}' does not say where and how long threads slept", session.recording().name),
        "Record with -a -g -e sched:sched_switch,sched:sched_stat_sleep, with the sysctl "
        "kernel.sched_schedstats on; or use 'reperf record --wall', which needs neither.");
  }

  void edit_event(RecordedEvent& event) const override {
    if (role_of(event) == Role::leaves) event.attr.sample_type |= PERF_SAMPLE_PERIOD;
  }

  Edited edit_sample(const TimedRecord& timed, Sample& sample,
                     ByteWriter& /*storage*/) const override {
    if (role_of(*timed.event) == Role::other) return Edited::unchanged;
    const auto waited = nanos_by_switch_.find(timed.moment.position);
    if (waited == nanos_by_switch_.end()) return Edited::dropped;
    sample.period = waited->second;
    return Edited::changed;
  }

 private:
  enum class Role : u8 { other, leaves, waited, exits };
  struct Tracepoint {
    Role role = Role::other;
    TraceField thread;
    TraceField delay;
  };
  struct Step {
    Role role;
    Tid thread;
    u64 nanos;
    Position position;
  };

  void find_events(const Recording& recording) {
    if (tracepoints_.size() == recording.events.size()) return;
    const TracepointCatalog catalog(recording.features.tracing_data);
    tracepoints_.clear();
    for (const RecordedEvent& event : recording.events) {
      const TracepointFormat* format = catalog.of_samples(event.attr);
      tracepoints_.push_back(format != nullptr && format->system == "sched" ? describe(*format)
                                                                            : Tracepoint{});
    }
  }

  static Tracepoint describe(const TracepointFormat& format) {
    const bool is_switch = format.name == "sched_switch";
    const TraceField* thread = format.find(is_switch ? "prev_pid" : "pid");
    const TraceField* delay = format.find("delay");
    if (thread == nullptr) return {};
    if (is_switch) return {Role::leaves, *thread};
    if (format.name == "sched_process_exit") return {Role::exits, *thread};
    if (!format.name.starts_with("sched_stat_") || delay == nullptr) return {};
    return {Role::waited, *thread, *delay};
  }

  [[nodiscard]] Role role_of(const RecordedEvent& event) const {
    return raw(event.index) < tracepoints_.size() ? tracepoints_[raw(event.index)].role
                                                  : Role::other;
  }
  [[nodiscard]] bool has(Role role) const {
    return std::ranges::find(tracepoints_, role, &Tracepoint::role) != tracepoints_.end();
  }

  [[nodiscard]] Step read_step(const TimedRecord& timed, const Record& record) const {
    const Tracepoint& tracepoint = tracepoints_[raw(timed.event->index)];
    const Bytes data = timed.event->layout.raw_data_of(record);
    return {tracepoint.role, Tid{static_cast<i32>(tracepoint.thread.number_in(data, record.order))},
            tracepoint.delay.number_in(data, record.order), timed.moment.position};
  }

  void take(const Step& step) {
    if (step.role == Role::leaves) {
      last_switches_[step.thread] = step.position;
    } else if (step.role == Role::exits) {
      last_switches_.erase(step.thread);
    } else if (const auto last = last_switches_.find(step.thread);
               last != last_switches_.end() && step.nanos > 0) {
      nanos_by_switch_[last->second] += step.nanos;
    }
  }

  /// By event.
  std::vector<Tracepoint> tracepoints_;
  absl::flat_hash_map<Tid, Position> last_switches_;
  absl::flat_hash_map<Position, u64> nanos_by_switch_;
};

}  // namespace

std::unique_ptr<RecordEdit> weigh_switches_by_sleep(Session& session) {
  return std::make_unique<SleepWeights>(session);
}

}  // namespace reperf
