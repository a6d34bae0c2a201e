#include "output/report/report_text.h"

#include <deque>

#include "analysis/profile/named_profile.h"
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"
#include "output/text/header_text.h"

namespace reperf {
namespace {

enum class Field : u8 {
  children,
  self,
  mode,
  samples,
  period,
  comm,
  pid,
  dso,
  symbol,
  cpu,
  cgroup,
  source_line,
  source_file
};

struct Column {
  Field field;
  std::string_view title;
  size_t width;
  CpuMode mode = CpuMode::unknown;

  [[nodiscard]] bool is_figure() const { return field <= Field::period; }
};

/// "[k] " and the like.
constexpr size_t kModeMarkWidth = 4;
constexpr size_t kAddressDigits = 16;
constexpr size_t kTidWidth = 7;

/// "998K", as perf shortens a number of samples.
std::string shortened(u64 count) {
  size_t unit = 0;
  for (; count > 1000 && unit < 3; ++unit) count /= 1000;
  return formatted("{}{}", count, " KMG"[unit]);
}

/// The one value that a filter leaves for a key, which makes that key's column pointless.
std::optional<std::string> sole_value(SortKey key, const SampleFilter& filter) {
  const NameSet* names = nullptr;
  if (key == SortKey::comm) names = &filter.comms;
  if (key == SortKey::dso) names = &filter.binaries;
  if (key == SortKey::symbol) names = &filter.symbols;
  return names != nullptr && names->size() == 1 ? std::optional(*names->begin()) : std::nullopt;
}

/// The sort keys that get a column. One always remains.
std::vector<SortKey> shown_keys(const HistogramOptions& options) {
  std::vector<SortKey> keys = options.keys;
  std::erase_if(keys, [&](SortKey key) { return sole_value(key, options.filter).has_value(); });
  return keys.empty() ? options.keys : keys;
}

class TableWriter {
 public:
  TableWriter(const Session& session, const Profile& profile, const Histogram& histogram,
              const HistogramOptions& options, const ReportStyle& style)
      : timeline_(session.history()),
        binaries_(session.binaries()),
        profile_(profile),
        histogram_(histogram),
        options_(options),
        style_(style) {
    if (options.children) columns_.push_back({Field::children, "Children", 8});
    columns_.push_back({Field::self, options.children ? "Self" : "Overhead", 8});
    if (options.by_mode) {
      columns_.push_back({Field::mode, "sys", 8, CpuMode::kernel});
      columns_.push_back({Field::mode, "usr", 8, CpuMode::user});
    }
    if (options.by_mode && options.filter.guests) {
      columns_.push_back({Field::mode, "guest sys", 9, CpuMode::guest_kernel});
      columns_.push_back({Field::mode, "guest usr", 9, CpuMode::guest_user});
    }
    if (style.show_samples) columns_.push_back({Field::samples, "Samples", 12});
    if (style.show_period) columns_.push_back({Field::period, "Period", 12});
    for (Column& column : columns_) column.width *= histogram.events.count;
    last_percents_.resize(size_t{2} * histogram.events.count);
    for (const SortKey key : shown_keys(options)) {
      Column column = key_column(key);
      for (const Row& row : histogram.rows)
        column.width = std::max(column.width, width_of(column.field, row));
      columns_.push_back(column);
    }
  }

  void write_heading(TextBuffer& out) const {
    write_line(out, "# ", [&](const Column& column) {
      column.is_figure() ? out.right(column.title, column.width)
                         : out.left(column.title, column.width);
    });
    if (style_.separator) return;
    write_line(out, "# ", [&](const Column& column) { out.repeat('.', column.width); });
    out.put("#\n");
  }

  void write_rows(TextBuffer& out, std::span<const Row> rows) {
    const CallGraphWriter graphs(binaries_, profile_, histogram_, style_.graph,
                                 options_.keys[0] == SortKey::symbol);
    for (const Row& row : rows) {
      write_line(out, style_.separator ? "" : "  ",
                 [&](const Column& column) { write_cell(out, column, row); });
      graphs.write(out, row);
    }
  }

 private:
  static Column key_column(SortKey key) {
    const auto titled = [](Field field, std::string_view title) {
      return Column{field, title, title.size()};
    };
    switch (key) {
      case SortKey::comm: return titled(Field::comm, "Command");
      case SortKey::pid: return titled(Field::pid, "    Pid:Command");
      case SortKey::dso: return titled(Field::dso, "Shared Object");
      case SortKey::symbol: return titled(Field::symbol, "Symbol");
      case SortKey::cgroup: return titled(Field::cgroup, "Cgroup");
      case SortKey::source_line: return titled(Field::source_line, "Source:Line");
      case SortKey::source_file: return titled(Field::source_file, "Source File");
      case SortKey::cpu: break;
    }
    return titled(Field::cpu, "CPU");
  }

  [[nodiscard]] std::string text_of(Field field, const Row& row) const {
    if (field == Field::cgroup)
      return std::string(row.cgroup != CommId::none ? timeline_.name(row.cgroup) : "unknown");
    return place_source(binaries_, row.place,
                        field == Field::source_line ? SourceGrain::line : SourceGrain::file);
  }

  [[nodiscard]] size_t width_of(Field field, const Row& row) const {
    const Place& place = row.place;
    if (field == Field::comm) return histogram_.comms[row.comm].size();
    if (field >= Field::cgroup) return text_of(field, row).size();
    if (field == Field::pid) return kTidWidth + 1 + histogram_.comms[row.comm].size();
    if (field == Field::symbol) {
      return kModeMarkWidth +
             (place.named() ? place_name(binaries_, place).size() : kAddressDigits + 2);
    }
    if (field != Field::dso) return 0;
    const bool room_for_address = !place.named() && options_.sorts_by(SortKey::symbol) &&
                                  !style_.separator && options_.filter.binaries.empty();
    return std::max(binaries_[place.binary].short_name().size(),
                    room_for_address ? kAddressDigits : 0);
  }

  template <class WriteCell>
  void write_line(TextBuffer& out, std::string_view prefix, WriteCell write) const {
    for (const Column& column : columns_) {
      out.put(std::exchange(prefix, style_.separator ? std::string_view(*style_.separator) : "  "));
      write(column);
    }
    out.put('\n');
  }

  void write_cell(TextBuffer& out, const Column& column, const Row& row) {
    const size_t start = out.size();
    const Place& place = row.place;
    switch (column.field) {
      case Field::children:
      case Field::self:
      case Field::samples:
      case Field::period:
        for (u32 member = 0; member < histogram_.events.count; ++member)
          write_figure(out, column, row, member);
        break;
      case Field::mode:
        out.put(' ');
        out.right(percent_text(histogram_.mode_periods[row.modes][raw(column.mode)],
                               histogram_.totals[0].period),
                  style_.separator ? 0 : column.width - 1);
        break;
      case Field::pid:
        out.decimal(raw(row.tid), kTidWidth);
        out.put(':');
        [[fallthrough]];
      case Field::comm: write_name(out, histogram_.comms[row.comm]); break;
      case Field::cgroup:
      case Field::source_line:
      case Field::source_file: write_name(out, text_of(column.field, row)); break;
      case Field::dso: write_name(out, binaries_[place.binary].short_name()); break;
      case Field::symbol: write_symbol(out, place); break;
      case Field::cpu:
        row.cpu == Cpu::any ? out.put("-001") : out.decimal(raw(row.cpu), column.width, '0');
        break;
    }
    if (column.field != Field::symbol || &column != &columns_.back())
      out.pad_from(start, column.width);
  }

  void write_figure(TextBuffer& out, const Column& column, const Row& row, u32 member) {
    const Figures& figures = histogram_.figures(row, member);
    const size_t width = style_.separator ? 0 : column.width / histogram_.events.count - 1;
    out.put(' ');
    if (column.field == Field::samples || column.field == Field::period) {
      out.decimal(column.field == Field::samples ? figures.self.samples : figures.self.period,
                  width);
      return;
    }
    // Rows are sorted, so a figure is nearly always the same as in the row before.
    const bool total = column.field == Field::children;
    const u64 period = total ? figures.total_period : figures.self.period;
    auto& [last_period, text] = last_percents_[2 * member + (total ? 1 : 0)];
    if (std::exchange(last_period, period) != period || text.empty())
      text = percent_text(period, histogram_.totals[member].period);
    out.right(text, width);
  }

  void write_symbol(TextBuffer& out, const Place& place) const {
    out.put('[');
    out.put(mode_mark(binaries_[place.binary].identity().mode));
    out.put("] ");
    if (place.named()) {
      write_name(out, place_name(binaries_, place));
    } else {
      if (place.offset != 0) out.put("0x");
      out.hex(place.offset, kAddressDigits, '0');
    }
  }

  void write_name(TextBuffer& out, std::string_view name) const {
    style_.separator ? out.put(without_separator(name, *style_.separator)) : out.put(name);
  }

  const TaskHistory& timeline_;
  const BinaryCatalog& binaries_;
  const Profile& profile_;
  const Histogram& histogram_;
  const HistogramOptions& options_;
  const ReportStyle& style_;
  std::vector<Column> columns_;
  std::vector<std::pair<u64, std::string>> last_percents_;
};

std::span<const Row> shown_rows(const Histogram& histogram, const ReportStyle& style) {
  const double least = static_cast<double>(histogram.totals[0].period) * style.min_percent / 100;
  return {histogram.rows.begin(), std::ranges::partition_point(histogram.rows, [&](const Row& row) {
            return static_cast<double>(row.figures.total_period) >= least;
          })};
}

size_t count_frames(const std::vector<CallNode>& nodes) {
  size_t frames = 0;
  for (const CallNode& node : nodes) frames += node.frames.size() + count_frames(node.children);
  return frames;
}

/// Runs of rows with about equally many lines, since a worker holds the text of a whole run.
std::vector<std::span<const Row>> cut_into_parts(const Histogram& histogram,
                                                 std::span<const Row> rows) {
  constexpr size_t kLinesPerPart = 4096;
  std::vector<std::span<const Row>> parts;
  while (!rows.empty()) {
    size_t taken = 0;
    for (size_t lines = 0; taken < rows.size() && lines < kLinesPerPart; ++taken)
      lines += 1 + count_frames(histogram.trees[rows[taken].tree]);
    parts.push_back(rows.first(taken));
    rows = rows.subspan(taken);
  }
  return parts;
}

void write_in_parallel(const Sink& sink, const TableWriter& table,
                       const std::vector<std::span<const Row>>& parts, unsigned jobs) {
  struct alignas(64) Worker {
    TableWriter table;
    TextBuffer out;
  };
  std::deque<Worker> workers;
  while (workers.size() < jobs) workers.push_back({table, {}});
  parallel_pipeline(
      parts.size(), jobs,
      [&](size_t part, unsigned worker) {
        workers[worker].table.write_rows(workers[worker].out, parts[part]);
      },
      [&](size_t, unsigned worker) { workers[worker].out.flush_to(sink); });
}

void write_preamble(TextBuffer& out, const Session& session, const HistogramOptions& options) {
  for (const SortKey key : options.keys) {
    const auto value = sole_value(key, options.filter);
    if (!value) continue;
    const std::string_view name = key == SortKey::comm  ? "comm"
                                  : key == SortKey::dso ? "dso"
                                                        : "symbol";
    out.put(formatted("# {}: {}\n", name, *value));
  }
  const RecordCounts& counts = session.counts();
  out.put(formatted("#\n# Total Lost Samples: {}\n", counts.lost()));
  if (counts.throttles() > 0)
    out.put(formatted("# Sampling was throttled {}\n", counted(counts.throttles(), "time")));
  out.put("#\n");
}

std::string describe_totals(const Histogram& histogram, const EventList& events,
                            const ReportStyle& style) {
  Weight total;
  for (const Weight& member : histogram.totals) total += member;
  const EventSpan& span = histogram.events;
  std::string names = join(event_names(events, span), ", ");
  if (span.count > 1 && span.group_name)
    names = formatted("{} {{ {} }}",
                      span.group_name == kUnnamedGroup ? "anon group" : *span.group_name, names);
  return formatted("# Samples: {} of event{} '{}'{}\n# Event count (approx.): {}\n#\n",
                   shortened(total.samples), span.count > 1 ? "s" : "", names,
                   style.time_ranges ? formatted(" (time slices: {})", *style.time_ranges) : "",
                   total.period);
}

}  // namespace

void write_report(const Sink& sink, const Session& session, const Profile& profile,
                  const std::vector<Histogram>& histograms, const HistogramOptions& options,
                  const ReportStyle& style) {
  TextBuffer out;
  if (!style.quiet) write_preamble(out, session, options);
  for (const Histogram& histogram : histograms) {
    const TableWriter table(session, profile, histogram, options, style);
    if (!style.quiet) {
      out.put(describe_totals(histogram, session.recording().events, style));
      table.write_heading(out);
    }
    out.flush_to(sink);
    write_in_parallel(sink, table, cut_into_parts(histogram, shown_rows(histogram, style)),
                      session.jobs());
    out.put("\n\n");
  }
  out.flush_to(sink);
}

}  // namespace reperf
