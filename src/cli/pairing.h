#pragma once

#include <map>
#include "analysis/pairer.h"
#include "cli/observing.h"
#include "cli/reading.h"
#include "output/pair_text.h"

namespace reperf {

/// What `kvm stat` and `latency` have in common: their options, and the way from a recording or a
/// running target to tables.
class Pairing {
 public:
  using MakeRules = std::function<PairRules(const Recording&)>;
  /// Told how many samples each event had, once all have been read.
  using Review = std::function<void(const std::map<std::string, u64>& samples)>;

  explicit Pairing(bool of_guests);

  OptionTable table_options();
  OptionTable live_options();

  PairFilter& filter() { return options_.filter; }
  PairStyle& style() { return style_; }
  void set_default_interval(Milliseconds interval) { interval_ = interval; }
  [[nodiscard]] bool has_live_options() const { return interval_ || metrics_path_ || pages_ != 0; }

  /// These return the exit status. `metric` starts the names of the metrics.
  int report(Reading& reading, const MakeRules& make_rules, const Review& review = {});
  int watch(Observing& observing, const Target& target, std::string_view metric,
            const MakeRules& make_rules, const Review& review = {});

 private:
  enum class Format : u8 { text, json, csv };

  PairOptions settle();
  void show(const PairTable& table, std::optional<u64> unix_millis);
  void export_metrics(const PairTable& table, std::string_view metric);

  PairOptions options_;
  PairStyle style_;
  Format format_ = Format::text;
  /// perf's `kvm stat report` prints to standard error, where scripts expect it.
  bool text_to_stderr_ = false;
  bool refreshes_ = false;
  bool header_shown_ = false;
  std::string slow_lines_;
  std::optional<Milliseconds> interval_;
  size_t pages_ = 0;
  std::optional<std::string> metrics_path_;
  PairTable totals_;
};

}  // namespace reperf
