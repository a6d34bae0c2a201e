#pragma once

#include <optional>

#include "output/report/call_graph_text.h"

namespace reperf {

class JsonWriter;

/// A figure that takes more than a histogram to work out, such as how long a host was watched.
struct AddedFigure {
  std::string_view heading;
  /// Its name in JSON; empty if that has it anyway.
  std::string_view field;
  /// `level` is the histogram, or the level of its hierarchy that has the row. Nothing means that
  /// there are no data, which is not zero.
  std::function<std::optional<double>(const Histogram& level, const Row&)> value;
  int decimals = 0;
  std::string_view suffix;
};

struct ReportStyle {
  bool show_samples = false;
  bool show_period = false;
  /// A histogram's metrics are columns. Otherwise a comment gives those of the heaviest rows.
  bool show_metrics = false;
  /// Leaves out every line that starts with '#'.
  bool quiet = false;
  /// Separates the columns in place of spaces.
  std::optional<std::string> separator;
  /// Lighter rows are left out.
  double min_percent = 0;
  /// The argument of --time, which the heading repeats.
  std::optional<std::string> time_ranges;
  GraphStyle graph;
  /// Of the first columns; 0 leaves one as wide as it needs to be.
  std::vector<size_t> widths;
  /// Shares have perf's colours.
  bool colors = false;
  /// Symbols have their addresses.
  bool verbose = false;
  /// perf gives a hierarchy a last level of placeholders for IPC if --sort spells out "symbol". We
  /// leave those rows out, and keep the others' columns where perf has them.
  bool indents_for_ipc = false;
  /// If set, gives the columns that follow a table's usual figures.
  std::function<std::vector<AddedFigure>(const Profile&, const Histogram&)> added_figures;
  /// If set, adds the members of the JSON that say what the report is of.
  std::function<void(JsonWriter&)> write_scope;
};

/// The text of `perf report --stdio`, after the optional description of the recording.
void write_report(const Sink& sink, const Profile& profile,
                  const std::vector<Histogram>& histograms, const HistogramOptions& options,
                  const ReportStyle& style);

}  // namespace reperf
