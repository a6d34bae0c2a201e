#include "capture/counting/count_writer.h"

#include <set>

#include "base/strings/formatted.h"
#include "format/files/writers/file_writer.h"
#include "format/files/writers/stream_writer.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

/// The ids only have to tie the records to their events.
EventId id_of_cell(size_t cell) { return EventId{cell + 1}; }

}  // namespace

void CountWriter::start(const CountSnapshot& snapshot, ByteWriter& out) {
  const Counts& counts = snapshot.counts;
  for (const EventSpec& event : counts.events) {
    if (event.tool != ToolEvent::none)
      throw Error(formatted("a file of counts cannot hold '{}'", event.name),
                  "Leave it out; the elapsed time is always kept.");
    EventAttr attr = event.attr;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER;
    events_.add(RecordedEvent(
        attr, event.cgroup.empty() ? event.name : formatted("{} {}", event.name, event.cgroup),
        {}));
  }
  std::vector<NamedThread> threads;
  std::set<Cpu> cpus;
  for (size_t index = 0; index < counts.cells.size(); ++index) {
    const CellCount& cell = counts.cells[index];
    if (!counts.unsupported.contains(cell.event))
      events_.add_id(EventIndex{static_cast<u32>(cell.event)}, id_of_cell(index));
    cpus.insert(cell.cpu);
    if (!thread_indexes_.emplace(cell.task.tid, threads.size()).second) continue;
    const auto name = snapshot.thread_names.find(cell.task.tid);
    threads.push_back({cell.task.tid, name != snapshot.thread_names.end() ? name->second : ""});
  }
  for (const RecordedEvent& event : events_) {
    const EventSpec& spec = counts.events[raw(event.index)];
    if (event.ids.empty()) continue;
    if (!spec.unit.empty()) encode_event_update(out, {.id = event.ids[0], .unit = spec.unit});
    if (spec.scale != 1) encode_event_update(out, {.id = event.ids[0], .scale = spec.scale});
  }
  encode_thread_map(out, threads);
  encode_cpu_map(out, {cpus.begin(), cpus.end()});
  encode_stat_config(out, config_);

  features_ = describe_machine(counts.events, sources_, provenance_);
  features_.add(Feature::stat);
  if (!cpus.contains(Cpu::any)) add_cpu_sharing(features_, Topology().sharing());
  if (output_.is_stream()) {
    writer_ = std::make_unique<StreamWriter>(output_.fd(), output_.path(), events_, features_);
  } else {
    writer_ = std::make_unique<FileWriter>(output_.fd(), output_.path(), events_, features_);
  }
  output_.publish();
}

void CountWriter::write(const CountSnapshot& snapshot) {
  ByteWriter out;
  if (!writer_) start(snapshot, out);
  const Counts& counts = snapshot.counts;
  for (size_t index = 0; index < counts.cells.size(); ++index) {
    const CellCount& cell = counts.cells[index];
    StatRecord stat{cell.count, cell.cpu, thread_indexes_[cell.task.tid]};
    stat.count.id = id_of_cell(index);
    if (!counts.unsupported.contains(cell.event)) encode_stat(out, stat);
  }
  encode_stat_round(out, {config_.interval_millis == 0, snapshot.elapsed_nanos});
  writer_->append(out.bytes());
  writer_->commit();
}

void CountWriter::finish() {
  if (writer_) writer_->finish(features_, {});
}

}  // namespace reperf
