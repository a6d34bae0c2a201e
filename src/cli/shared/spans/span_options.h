#pragma once

#include <map>
#include "analysis/spans/span_engine.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/running/target_options.h"
#include "cli/shared/spans/span_stack_options.h"
#include "output/tables/span_text.h"

namespace reperf {

/// Whether -k takes the word as an order of rows.
bool is_span_order(std::string_view name);

/// What sets one command's spans apart from another's. Only `rules` is required.
struct SpanAnalysis {
  std::function<SpanRules(const Recording&)> rules;
  /// Called at the end, with the number of samples of each event.
  std::function<void(const std::map<std::string, u64>& samples)> review;
  /// Also gets every span.
  SpanSink* sink = nullptr;

  /// For a recording: called when it has been read, before anything is printed.
  std::function<void(const Session&)> check;

  /// For a live run: the start of the metrics' names, last changes to the events, and where the
  /// symbols are.
  std::string_view metric;
  std::function<void(CaptureOptions&)> adjust;
  SymbolOptions symbols;
};

/// What `kvm stat` and `latency` have in common: their options, and the way from a recording or a
/// running target to tables.
class SpanCommand {
 public:
  enum class Format : u8 { text, json, csv };

  explicit SpanCommand(bool of_guests);

  OptionTable table_options();
  OptionTable live_options();

  SpanFilter& filter() { return options_.filter; }
  void set_grouping(SpanGrouping grouping) { options_.grouping = grouping; }
  SpanStyle& style() { return style_; }
  SpanStackOptions& stacks() { return stacks_; }
  /// With --duration, stacks are those of the slow spans alone, and text has them without -g.
  void show_stacks_of_slow_spans();
  void set_default_interval(Milliseconds interval) { interval_ = interval; }
  [[nodiscard]] Format format() const { return format_; }
  [[nodiscard]] SpanGrouping grouping() const { return options_.grouping; }
  [[nodiscard]] std::optional<Milliseconds> interval() const { return interval_; }
  [[nodiscard]] const std::optional<std::string>& metrics_path() const { return metrics_path_; }
  [[nodiscard]] bool has_live_options() const { return interval_ || metrics_path_ || pages_ != 0; }

  /// These return the exit status.
  int report(InputOptions& input, const SpanAnalysis& analysis);
  int watch(TargetOptions& targets, const Target& target, const SpanAnalysis& analysis);

 private:
  /// Prints the notes that follow the last table.
  static void review(const SpanAnalysis& analysis, const SpanRules& rules, const Session& session);
  SpanOptions settle(const SpanAnalysis& analysis);
  [[nodiscard]] bool lists_slow_spans() const {
    return options_.slow_nanos != SpanOptions().slow_nanos;
  }
  /// Prints the table, and after it the engine's stacks if those are wanted as text.
  void show(const SpanTable& table, SpanEngine& engine, std::optional<u64> unix_millis);
  void export_metrics(const SpanTable& table, std::string_view metric);

  SpanOptions options_;
  SpanStyle style_;
  SpanStackOptions stacks_;
  Format format_ = Format::text;
  /// perf's `kvm stat report` prints to standard error, where scripts expect it.
  bool text_to_stderr_ = false;
  bool refreshes_ = false;
  bool header_shown_ = false;
  std::string slow_lines_;
  std::optional<Milliseconds> interval_;
  size_t pages_ = 0;
  std::optional<std::string> metrics_path_;
  SpanTable totals_;
};

}  // namespace reperf
