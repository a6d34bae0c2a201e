#include "output/report/report_text.h"

#include <deque>

#include "analysis/keys/block_keys.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "output/report/table_text.h"

namespace reperf {
namespace {

/// "998K", as perf shortens a number of samples.
std::string shortened(u64 count) {
  size_t unit = 0;
  for (; count > 1000 && unit < 3; ++unit) count /= 1000;
  return formatted("{}{}", count, " KMG"[unit]);
}

size_t count_frames(const std::vector<CallNode>& nodes) {
  size_t frames = 0;
  for (const CallNode& node : nodes) frames += node.frames.size() + count_frames(node.children);
  return frames;
}

/// Runs of rows with about equally many lines, since a worker holds the text of a whole run.
/// `tree_of(row)` gives an index into the histogram's trees.
template <class Item, class TreeOf>
std::vector<std::span<const Item>> cut_into_parts(const Histogram& histogram,
                                                  std::span<const Item> rows, TreeOf tree_of) {
  constexpr size_t kLinesPerPart = 1024;
  std::vector<std::span<const Item>> parts;
  while (!rows.empty()) {
    size_t taken = 0;
    for (size_t lines = 0; taken < rows.size() && lines < kLinesPerPart; ++taken)
      lines += 1 + count_frames(histogram.trees[tree_of(rows[taken])]);
    parts.push_back(rows.first(taken));
    rows = rows.subspan(taken);
  }
  return parts;
}

using WritePart = std::function<void(TableText&, TextBuffer&, size_t part)>;

void write_in_parallel(const Sink& sink, const TableText& table, size_t parts, unsigned jobs,
                       const WritePart& write) {
  struct alignas(64) Worker {
    TableText table;
    TextBuffer out;
  };
  std::deque<Worker> workers;
  while (workers.size() < jobs) workers.push_back({table, {}});
  parallel_pipeline(
      parts, jobs,
      [&](size_t part, unsigned worker) {
        write(workers[worker].table, workers[worker].out, part);
      },
      [&](size_t, unsigned worker) { workers[worker].out.flush_to(sink); });
}

void write_table_rows(const Sink& sink, const TableText& table, const Histogram& histogram,
                      const HistogramOptions& options) {
  if (options.hierarchy) {
    const auto parts = cut_into_parts<OutlineRow>(
        histogram, histogram.outline,
        [&](OutlineRow row) { return histogram.level(row.depth).rows[row.index].tree; });
    write_in_parallel(
        sink, table, parts.size(), options.jobs,
        [&](TableText& own, TextBuffer& out, size_t part) { own.write_outline(out, parts[part]); });
    return;
  }
  const auto parts =
      cut_into_parts<Row>(histogram, histogram.rows, [](const Row& row) { return row.tree; });
  write_in_parallel(
      sink, table, parts.size(), options.jobs,
      [&](TableText& own, TextBuffer& out, size_t part) { own.write_rows(out, parts[part]); });
}

/// Behind '#', so that the rows stay as programs that read perf's text expect them.
void write_metrics_of_heaviest(TextBuffer& out, const Profile& profile, const Histogram& histogram,
                               HistogramOptions options) {
  constexpr size_t kRows = 10;
  std::vector<const Row*> rows;
  for (const Row& row : histogram.rows) {
    if (row.figures.self.samples > 0) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row* row) { return row->figures.self.period; });
  rows.resize(std::min(kRows, rows.size()));
  options.children = options.by_mode = options.hierarchy = false;
  const ReportStyle style{.show_metrics = true};
  TableText table(profile, histogram, options, style);
  out.put("#\n# Metrics of the heaviest rows; --metrics all adds them to every row.\n#\n");
  table.write_heading(out);
  for (const Row* row : rows) table.write_row(out, "# ", *row);
}

void write_preamble(TextBuffer& out, const Losses& losses, const HistogramOptions& options) {
  for (const Key* key : options.keys) {
    if (const auto value = sole_value(key, options.filter))
      out.put(formatted("# {}: {}\n", key->name, *value));
  }
  out.put(formatted("#\n# Total Lost Samples: {}\n", losses.samples));
  if (losses.throttles > 0)
    out.put(formatted("# Sampling was throttled {}\n", counted(losses.throttles, "time")));
  out.put("#\n");
}

std::string describe_weight(u64 total, const SortKeys& keys) {
  if (keys.weighing == Weighing::latencies) {
    std::vector<std::string_view> names;
    for (const Key* key : keys) {
      // A key that only --fields names is not part of the order.
      if (std::ranges::count(keys.order, Field{key}) == 1 && keys.only_fields &&
          std::ranges::count(keys.fields, Field{key}) == 1)
        continue;
      names.push_back(key == &kSymbolKey ? "sym" : key->name);
    }
    return formatted("# Total weight : {}\n{}", total,
                     names.empty() ? "" : formatted("# Sort order   : {}\n", join(names, ",")));
  }
  return formatted("# Event count (approx.): {}\n{}", total,
                   keys.weighing == Weighing::branches && !keys.has(kBlockKey)
                       ? "# Each branch counts once. Add --no-branch-stack to see the samples.\n"
                       : "");
}

std::string describe_totals(const Histogram& histogram, const Profile& profile,
                            const HistogramOptions& options, const ReportStyle& style) {
  Weight total;
  for (const Weight& member : histogram.totals) total += member;
  const EventSpan& span = histogram.events;
  std::string names;
  for (const ProfileEvent& event : histogram.events_in(profile))
    names += (names.empty() ? "" : ", ") + event.name;
  if (span.count > 1 && span.group_name)
    names = formatted("{} {{ {} }}",
                      span.group_name == kUnnamedGroup ? "anon group" : *span.group_name, names);
  const bool borrows = style.graph.borrowed && names.find("call-graph=no") != std::string::npos;
  const std::optional<i32>& socket = options.filter.socket;
  return formatted("# Samples: {} of event{} '{}'{}{}\n{}{}#\n", shortened(total.samples),
                   span.count > 1 ? "s" : "", names, borrows ? ", show reference callgraph" : "",
                   style.time_ranges ? formatted(" (time slices: {})", *style.time_ranges) : "",
                   describe_weight(total.period, options.keys),
                   socket ? formatted("# Processor Socket: {}\n", *socket) : "");
}

}  // namespace

void write_report(const Sink& sink, const Profile& profile,
                  const std::vector<Histogram>& histograms, const HistogramOptions& options,
                  const ReportStyle& style) {
  TextBuffer out;
  if (!style.quiet) write_preamble(out, profile.losses, options);
  for (const Histogram& histogram : histograms) {
    const TableText table(profile, histogram, options, style);
    if (!style.quiet) {
      out.put(describe_totals(histogram, profile, options, style));
      options.hierarchy ? table.write_outline_heading(out) : table.write_heading(out);
    }
    out.flush_to(sink);
    write_table_rows(sink, table, histogram, options);
    if (!style.quiet && !style.show_metrics && !histogram.metrics.empty())
      write_metrics_of_heaviest(out, profile, histogram, options);
    out.put("\n\n");
  }
  out.flush_to(sink);
}

}  // namespace reperf
