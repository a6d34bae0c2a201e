#include "output/sharing/sharing_text.h"

#include "base/strings/formatted.h"
#include "base/strings/word_table.h"
#include "output/sharing/sharing_totals.h"
#include "output/tables/table_writers.h"
#include "output/text/characters.h"

namespace reperf {
namespace {

constexpr size_t kBannerWidth = 49;
constexpr size_t kLineRuleWidth = 70;
/// Longer symbols and source lines are cut, unless the style asks for them.
constexpr size_t kUsualNameWidth = 30;
constexpr size_t kShownFunctions = 3;

constexpr auto kContentionNames =
    word_table<Contention>("order", {{"Total HITMs", Contention::all_hitms},
                                     {"Local HITMs", Contention::local_hitms},
                                     {"Remote HITMs", Contention::remote_hitms},
                                     {"Peer Snoop", Contention::peers}});
constexpr auto kSharingNames = word_table<Sharing>("sharing", {{"unknown", Sharing::unknown},
                                                               {"false", Sharing::false_sharing},
                                                               {"true", Sharing::true_sharing},
                                                               {"both", Sharing::both}});

void put_banner(TextBuffer& out, size_t indent, std::string_view title) {
  const std::string rule(kBannerWidth, '=');
  out.put(formatted("{0}\n{1:<{2}}\n{0}\n", rule, std::string(indent, ' ') + std::string(title),
                    kBannerWidth));
}

void put_detail(TextBuffer& out, std::string_view heading, std::string_view value) {
  out.put(formatted("  {:<34}: {}\n", heading, value));
}

void put_totals(TextBuffer& out, const std::vector<SharingTotal>& totals) {
  for (const SharingTotal& total : totals) {
    const auto* percent = std::get_if<double>(&total.value);
    put_detail(out, total.heading,
               percent != nullptr ? formatted("{:10.1f}%", *percent)
                                  : formatted("{:10}", std::get<u64>(total.value)));
  }
  out.put('\n');
}

void put_details(TextBuffer& out, const SharingReport& report, const SharingOptions& options) {
  for (const std::string& event : report.events)
    put_detail(out, &event == report.events.data() ? "Events" : "", printable(event));
  put_detail(out, "Cachelines sort on", kContentionNames.word_for(options.contention));
  std::string grouping = "offset";
  for (const RowField field : options.fields)
    grouping += formatted(",{}", kRowFields.word_for(field));
  put_detail(out, "Cacheline data grouping", grouping);
}

/// Writes tables that have the same columns, in perf's layout.
class LayoutWriter {
 public:
  /// With `numbers_lines`, the rows leave room for a column that only the lines above them fill.
  LayoutWriter(std::span<const LaidOutTable> tables, bool full_names, bool numbers_lines)
      : model_(tables[0]), margin_(numbers_lines ? "  Num  " : "") {
    for (size_t index = 0; index < model_.layouts.size(); ++index) {
      const TableColumn& column = model_.table.columns()[index];
      const ColumnLayout& layout = model_.layouts[index];
      size_t& width = widths_.emplace_back(layout.width);
      // The nodes come last, and stick out.
      if (width == 0 && index + 1 == model_.layouts.size()) width = 4;
      if (width != 0) continue;
      width = std::max(column.heading.size(), layout.group.size());
      for (const LaidOutTable& each : tables) {
        for (const TableRow& row : each.table.rows())
          width = std::max(width, cell_text(column, row[index]).size());
      }
      if (!full_names) width = std::min(width, kUsualNameWidth);
    }
  }

  void put_headings(TextBuffer& out) const {
    std::string groups(margin_.size(), ' ');
    std::string headings(margin_);
    std::string dots(margin_.empty() ? "" : ".....  ");
    for (size_t index = 0; index < widths_.size(); ++index) {
      if (groups.size() <= dots.size())
        groups += formatted("{:>{}}  ", model_.layouts[index].group, widths_[index]);
      headings += formatted("{:>{}}  ", model_.table.columns()[index].heading, widths_[index]);
      dots += std::string(widths_[index], '.') + "  ";
    }
    out.put("#\n");
    for (const std::string& line : {groups, headings, dots})
      out.put(formatted("# {}\n", line.substr(0, line.size() - 2)));
    out.put("#\n");
  }

  void put_row(TextBuffer& out, const TableRow& row) const {
    out.repeat(' ', margin_.size());
    for (size_t index = 0; index < widths_.size(); ++index) {
      const std::string text = cell_text(model_.table.columns()[index], row[index]);
      out.put("  ");
      if (model_.layouts[index].width != 0) {
        out.right(text, widths_[index]);
      } else if (index + 1 == widths_.size()) {
        out.put(text);
      } else {
        out.left(cut_to_bytes(text, widths_[index]), widths_[index]);
      }
    }
    out.put('\n');
  }

 private:
  const LaidOutTable& model_;
  std::string_view margin_;
  std::vector<size_t> widths_;
};

void put_line_heading(TextBuffer& out, size_t index, const SharedLine& line, bool of_peers) {
  const AccessCounts& counts = line.sums.counts;
  const std::string rule(kLineRuleWidth, '-');
  out.put(formatted("  {0}\n  {1:5}  {2:7}  {3:7}  {4:7}  {5:7}  {6:7}  {7:>18}\n  {0}\n", rule,
                    index, of_peers ? counts.remote_peers : counts.remote_hitms,
                    of_peers ? counts.local_peers : counts.local_hitms, counts.store_hits,
                    counts.store_misses, counts.stores_without_level,
                    prefixed_hex(raw(line.address))));
}

void put_pareto(TextBuffer& out, const SharingReport& report, const SharingOptions& options,
                const SharingStyle& style) {
  std::vector<LaidOutTable> tables;
  tables.reserve(report.lines.size());
  for (const SharedLine& line : report.lines)
    tables.push_back(rows_table(report, line, options, style.nodes));
  if (tables.empty()) return;
  const LayoutWriter writer(tables, style.full_symbols, true);
  writer.put_headings(out);
  for (size_t index = 0; index < tables.size(); ++index) {
    const SharedLine& line = report.lines[index];
    put_line_heading(out, index, line, options.contention == Contention::peers);
    const CallGraphWriter callers(report.stacks, line.chains, style.graph, false);
    for (size_t row = 0; row < line.rows.size(); ++row) {
      writer.put_row(out, tables[index].table.rows()[row]);
      callers.write(out, line.rows[row].callers);
    }
    out.put('\n');
  }
}

std::string verdict_sentences(const SharingVerdict& verdict, u64 line_size) {
  const std::string_view doubt = verdict.is_guess ? "Probably " : "";
  const std::string apart = formatted("a line of its own, as with alignas({})", line_size);
  std::string text;
  if (verdict.sharing == Sharing::false_sharing) {
    text = formatted(
        "{}FALSE sharing: the threads use different parts of the line.\n"
        "Give each part that is written {}.\n",
        doubt, apart);
  } else if (verdict.sharing == Sharing::true_sharing) {
    text = formatted(
        "{}TRUE sharing: the threads use the same data, so padding will not help.\n"
        "Write it less often, or give each thread a copy.\n",
        doubt);
  } else if (verdict.sharing == Sharing::both) {
    text = formatted(
        "{}BOTH: {:.0f}% of the contention is false sharing, and the rest is true.\n"
        "Give each part that is written {}, to end the first.\n",
        doubt, verdict.false_percent, apart);
  } else {
    text = "No contention between two threads was sampled. Record for longer, or with -a.\n";
  }
  return text + (verdict.is_guess ? "No write by another thread was sampled to confirm it.\n" : "");
}

void put_variables(TextBuffer& out, const SharingReport& report, const SharingOptions& options) {
  for (size_t index = 0; index < report.lines.size(); ++index) {
    const SharedLine& line = report.lines[index];
    out.put(formatted("\nLine {} at {:#x}, in {}{}\n", index, raw(line.address), line.binary,
                      line.pid == Pid::none ? "" : formatted(" of process {}", raw(line.pid))));
    out.put(verdict_sentences(line.verdict, options.line_size));
    out.put(table_text(variables_table(line, options.contention, kShownFunctions)));
  }
  if (!report.lines.empty()) return;
  const AccessCounts& totals = report.totals;
  if (totals.placed_loads() == 0) {
    out.put("No sample says where a load found its data, so sharing cannot be seen.\n");
  } else if (totals.contended(options.contention) > 0) {
    out.put("No line has a thousandth of the contended loads. --show-all lists them all.\n");
  } else if (totals.hitms() + totals.contended(Contention::peers) > 0) {
    out.put(formatted("No load was contended in this way. Try -d {}.\n",
                      totals.hitms() > 0 ? "tot" : "peer"));
  } else {
    out.put(
        "No sampled load had to take its line from another core: there is no sign of sharing.\n");
  }
}

void write_totals_json(JsonWriter& json, const std::vector<SharingTotal>& totals) {
  json.object([&] {
    for (const SharingTotal& total : totals)
      std::visit([&](auto value) { json.key(total.name).value(value); }, total.value);
  });
}

}  // namespace

void write_sharing_text(const Sink& sink, const SharingReport& report,
                        const SharingOptions& options, const SharingStyle& style) {
  TextBuffer out;
  put_banner(out, 12, "Trace Event Information");
  put_totals(out, trace_totals(report.totals));
  put_banner(out, 4, "Global Shared Cache Line Event Information");
  put_totals(out, shared_line_totals(report));
  put_banner(out, 17, "c2c details");
  put_details(out, report, options);
  if (style.only_totals) return out.flush_to(sink);

  out.put('\n');
  put_banner(out, 11, "Shared Data Cache Line Table");
  const LaidOutTable lines = lines_table(report, options);
  const LayoutWriter writer({&lines, 1}, true, false);
  writer.put_headings(out);
  for (const TableRow& row : lines.table.rows()) writer.put_row(out, row);
  out.put('\n');
  put_banner(out, 6, "Shared Cache Line Distribution Pareto");
  put_pareto(out, report, options, style);
  put_banner(out, 10, "Variables on the Shared Lines");
  put_variables(out, report, options);
  out.flush_to(sink);
}

void write_sharing_json(const Sink& sink, const SharingReport& report,
                        const SharingOptions& options, const SharingStyle& style) {
  TextBuffer out;
  JsonWriter json(out);
  const auto write_line = [&](const SharedLine& line) {
    json.key("binary").value(line.binary);
    json.key("pid").value_or_null(line.pid != Pid::none, raw(line.pid));
    json.key("sharing").value(kSharingNames.word_for(line.verdict.sharing));
    json.key("false_percent").value(line.verdict.false_percent);
    json.key("is_guess").value(line.verdict.is_guess);
    write_table_json(json.key("variables"), variables_table(line, options.contention, ~size_t{0}));
    write_table_json(json.key("rows"), rows_table(report, line, options, style.nodes).table);
  };
  json.object([&] {
    write_totals_json(json.key("totals"), trace_totals(report.totals));
    write_totals_json(json.key("on_shared_lines"), shared_line_totals(report));
    if (style.only_totals) return;
    write_table_json(json.key("lines"), lines_table(report, options).table);
    json.key("details").array([&] {
      for (const SharedLine& line : report.lines) json.object([&] { write_line(line); });
    });
  });
  out.put('\n');
  out.flush_to(sink);
}

}  // namespace reperf
