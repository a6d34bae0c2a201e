#include "output/report/task_tree_text.h"

#include <sys/mman.h>
#include <algorithm>
#include <array>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

/// Deeper tasks are not indented further, so that the text stays in proportion to the tasks.
constexpr u32 kMostTaskIndent = 64;

std::string task_seconds(std::string_view mark, u64 nanos) {
  return formatted("{}{:.3f}", mark, static_cast<double>(nanos) / kNanosPerSecond);
}

std::string task_tree_legend(const TaskTree& tree) {
  std::string text =
      "#\n# Times are in seconds. cpu is the thread's own, process adds the other threads, and "
      "tree\n"
      "# the descendants. > marks a life that began before the recording or outlasted it.\n";
  if (tree.cpu_source == CpuTimeSource::samples)
    return text + formatted(
                      "# ~ marks an estimate from the samples of {}. 'record --switch-events' "
                      "measures it.\n",
                      printable(tree.cpu_event));
  if (tree.cpu_source == CpuTimeSource::unknown)
    return text +
           "# CPU times are unknown. Record with the default event, or with --switch-events.\n";
  return text + "# CPU times are measured from context switches.\n";
}

std::string_view cpu_source_name(CpuTimeSource source) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"unknown", "samples", "context_switches", "wall_clock"});
  return kNames[raw(source)];
}

/// As in /proc/PID/maps.
std::string permissions_of(const TaskMapping& mapping) {
  const auto right = [&](u32 bit, char letter) {
    return (mapping.protection & bit) != 0 ? letter : '-';
  };
  return {right(PROT_READ, 'r'), right(PROT_WRITE, 'w'), right(PROT_EXEC, 'x'),
          mapping.is_shared ? 's' : 'p'};
}

std::string mappings_text(const TaskRow& row) {
  constexpr u32 kMappingIndent = 32;
  const std::string indent(kMappingIndent + std::min(row.depth, kMostTaskIndent), ' ');
  std::string text;
  for (const TaskMapping& mapping : row.mappings)
    text += formatted("{}{:x}-{:x} {} {:08x} {} {}\n", indent, raw(mapping.start), raw(mapping.end),
                      permissions_of(mapping), mapping.offset, mapping.inode, mapping.path);
  return text;
}

void write_mappings_json(JsonWriter& json, const TaskRow& row) {
  json.key("mappings").array([&] {
    for (const TaskMapping& mapping : row.mappings) {
      json.object([&] {
        json.key("start").value(prefixed_hex(raw(mapping.start)));
        json.key("end").value(prefixed_hex(raw(mapping.end)));
        json.key("permissions").value(permissions_of(mapping));
        json.key("offset").value(mapping.offset);
        json.key("inode").value(mapping.inode);
        json.key("path").value(mapping.path);
      });
    }
  });
}

/// The idle task is listed as in perf, but its time is no task's.
bool is_idle_task(const TaskRow& row) { return row.task.tid == Tid{0}; }

}  // namespace

std::string task_tree_text(const TaskTree& tree, const TaskTreeStyle& style) {
  std::string text;
  if (!style.quiet)
    text = "#      pid      tid     ppid    elapsed        cpu    process       tree  comm\n";
  for (const TaskRow& row : tree.rows) {
    const auto cpu = [&](u64 nanos, bool applies) -> std::string {
      if (!applies || is_idle_task(row) || tree.cpu_source == CpuTimeSource::unknown) return "-";
      return task_seconds(tree.cpu_source == CpuTimeSource::samples ? "~" : "", nanos);
    };
    const bool shows_line = style.command_lines && row.is_main() && !row.command_line.empty();
    text += formatted(
        "{:>10} {:>8} {:>8} {:>10} {:>10} {:>10} {:>10} |{}{}\n", raw(row.task.pid),
        raw(row.task.tid), raw(row.parent),
        row.elapsed && !is_idle_task(row) ? task_seconds(row.is_whole_life ? "" : ">", *row.elapsed)
                                          : "-",
        cpu(row.thread_cpu, true), cpu(row.process_cpu, row.is_main()),
        cpu(row.tree_cpu, row.is_main()), std::string(std::min(row.depth, kMostTaskIndent), ' '),
        shows_line ? row.command_line : row.comm);
    text += mappings_text(row);
  }
  return style.quiet ? text : text + task_tree_legend(tree);
}

void write_task_tree_json(const Sink& sink, const TaskTree& tree, const TaskTreeStyle& style) {
  TextBuffer out;
  JsonWriter json(out);
  const auto write_row = [&](const TaskRow& row) {
    json.key("pid").value(raw(row.task.pid));
    json.key("tid").value(raw(row.task.tid));
    json.key("ppid").value(raw(row.parent));
    json.key("depth").value(row.depth);
    json.key("comm").value(row.comm);
    if (style.command_lines && !row.command_line.empty())
      json.key("cmdline").value(row.command_line);
    if (row.elapsed) json.key("elapsed_ns").value(*row.elapsed);
    json.key("whole_life").value(row.is_whole_life);
    if (!row.mappings.empty()) write_mappings_json(json, row);
    if (tree.cpu_source == CpuTimeSource::unknown) return;
    json.key("cpu_ns").value(row.thread_cpu);
    if (!row.is_main()) return;
    json.key("process_cpu_ns").value(row.process_cpu);
    json.key("tree_cpu_ns").value(row.tree_cpu);
  };
  json.object([&] {
    json.key("cpu_source").value(cpu_source_name(tree.cpu_source));
    json.key("tasks").array([&] {
      for (const TaskRow& row : tree.rows) {
        if (!is_idle_task(row)) json.object([&] { write_row(row); });
      }
    });
  });
  out.put('\n');
  out.flush_to(sink);
}

}  // namespace reperf
