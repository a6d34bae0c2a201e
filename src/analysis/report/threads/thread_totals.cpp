#include "analysis/report/threads/thread_totals.h"

#include <map>
#include <set>

#include "reading/session/serial_visit.h"
#include "reading/session/session.h"

namespace reperf {
namespace {

/// Sums the records that a thread leaves, one for each event and CPU.
class ThreadTotaller {
 public:
  explicit ThreadTotaller(const EventList& events) : events_(events) {}

  void add(const Record& record, const RecordedEvent& writer) {
    ByteCursor in = record.cursor();
    const Task task{in.read<Pid>(), in.read<Tid>()};
    const CounterValues values(in, writer.attr.read_format);
    const auto [row, added] = rows_.try_emplace({task.pid, task.tid}, threads_.size());
    if (added) threads_.push_back({task, {}});
    for (size_t member = 0; member < values.size(); ++member) {
      const RecordedEvent* event =
          values[member].id != EventId{} ? events_.find(values[member].id) : nullptr;
      const size_t index = event != nullptr ? raw(event->index) : raw(writer.index) + member;
      if (index >= events_.size()) continue;
      counted_.insert(static_cast<u32>(index));
      sums_[{row->second, index}] += values[member].value;
    }
  }

  ThreadTotals finish() {
    ThreadTotals counts{.threads = std::move(threads_)};
    for (const u32 index : counted_) {
      counts.events.push_back({index, events_[EventIndex{index}].name});
      for (size_t row = 0; row < counts.threads.size(); ++row) {
        const auto sum = sums_.find({row, index});
        counts.threads[row].counts.push_back(sum != sums_.end() ? sum->second : 0);
      }
    }
    return counts;
  }

 private:
  const EventList& events_;
  std::vector<ThreadTotals::Thread> threads_;
  std::map<std::pair<Pid, Tid>, size_t> rows_;
  std::set<u32> counted_;
  /// By row and event.
  std::map<std::pair<size_t, size_t>, u64> sums_;
};

}  // namespace

ThreadTotals sum_thread_totals(Session& session) {
  ThreadTotaller counter(session.recording().events);
  OrderedVisit visit = serial_visit(session, [&](std::span<const TimedRecord> run) {
    for (const TimedRecord& timed : run)
      session.guarded(timed, [&] { counter.add(session.record(timed), *timed.event); });
  });
  visit.wants = [&](std::span<TimedRecord> records) {
    const auto is_other = [&](const TimedRecord& timed) {
      return session.record(timed).type != RecordType::read;
    };
    return static_cast<size_t>(std::remove_if(records.begin(), records.end(), is_other) -
                               records.begin());
  };
  session.visit_in_time_order(visit);
  return counter.finish();
}

}  // namespace reperf
