#include "output/script/counts_script.h"

#include "analysis/counts/recorded_counts.h"
#include "base/strings/formatted.h"
#include "output/text/json.h"

namespace reperf {
namespace {

bool is_wanted_cell(const SampleFilter& filter, const CountSnapshot& round, const CellCount& cell) {
  const auto name = round.thread_names.find(cell.task.tid);
  return filter.covers({.time = Timestamp{round.elapsed_nanos}, .cpu = cell.cpu}) &&
         allows(filter.tids, cell.task.tid) &&
         (filter.comms.empty() ||
          (name != round.thread_names.end() && filter.comms.contains(name->second)));
}

void write_cell_json(TextBuffer& out, const CountSnapshot& round, const CellCount& cell) {
  JsonWriter json(out);
  json.object([&] {
    json.key("event").value(round.counts.events[cell.event].name);
    if (cell.cpu != Cpu::any) json.key("cpu").value(raw(cell.cpu));
    if (cell.task.tid != Tid::none) json.key("tid").value(raw(cell.task.tid));
    json.key("time_ns").value(round.elapsed_nanos);
    json.key("value").value(cell.count.value);
    json.key("enabled_ns").value(cell.count.enabled);
    json.key("running_ns").value(cell.count.running);
  });
  out.put('\n');
}

template <class... Cells>
std::string counts_line(const Cells&... cells) {
  return formatted("{:>3} {:>8} {:>15} {:>15} {:>15} {:>15} {}\n", cells...);
}

}  // namespace

void write_counts_script(const Sink& sink, Session& session, const SampleFilter& filter,
                         bool json) {
  TextBuffer out;
  if (!json) out.put(counts_line("CPU", "THREAD", "VAL", "ENA", "RUN", "TIME", "EVENT"));
  replay_counts(session, [&](const CountSnapshot& round, const StatConfig&) {
    std::vector<CellCount> cells = round.counts.cells;
    std::stable_sort(cells.begin(), cells.end(), [](const CellCount& a, const CellCount& b) {
      return std::tie(a.event, a.task.tid, a.cpu) < std::tie(b.event, b.task.tid, b.cpu);
    });
    for (const CellCount& cell : cells) {
      if (!is_wanted_cell(filter, round, cell)) continue;
      json ? write_cell_json(out, round, cell)
           : out.put(counts_line(raw(cell.cpu), raw(cell.task.tid), cell.count.value,
                                 cell.count.enabled, cell.count.running, round.elapsed_nanos,
                                 round.counts.events[cell.event].name));
    }
    out.flush_to(sink);
  });
  out.flush_to(sink);
}

}  // namespace reperf
