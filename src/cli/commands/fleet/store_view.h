#pragma once

#include <set>

#include "cli/commands/fleet/store_options.h"
#include "fleet/views/coverage.h"
#include "output/page/html_page.h"

namespace reperf {

/// Unasked, text leaves out the rows below this share, so that an event has at most 10,000.
constexpr double kUsualFleetPercent = 0.01;
constexpr std::string_view kUsualFleetPercentNote =
    "Left out the rows below 0.01%; --percent-limit 0 shows them.";

/// An answer, with what its views need beside it.
struct StoreSums {
  /// These own the keys that the profile's labels point to.
  SortKeys keys;
  Profile profile;
  Coverage coverage;
  /// Those of the agents' --label.
  std::vector<std::string> label_names;

  /// The range, the hosts and the totals.
  [[nodiscard]] std::vector<std::string> facts() const;
  /// The gaps as one text of several lines, each after `prefix`; empty if there are none.
  [[nodiscard]] std::string gaps(std::string_view prefix = {}) const;
  /// An empty label would be a hole in a table, and a frame without a name.
  void name_empty_labels();
};

/// What `fleet report`, `diff` and `export` share: their options, and the way to an answer.
class StoreView {
 public:
  /// `sort_help` says what --sort does here, and its default.
  OptionTable options(std::string_view sort_help, bool sorts_by_time = true);
  Option time_quantum_option();
  /// Options like --where and --since, for a further selection such as a side of `diff`.
  Option condition_option(std::string_view names, std::string_view help, StoreSelection& selection);
  Option time_option(std::string_view names, std::string_view help, std::optional<UtcTime>& time);

  [[nodiscard]] const StoreSelection& selection() const { return selection_; }
  [[nodiscard]] StoreAddress address() const { return store_.address(); }
  [[nodiscard]] unsigned jobs() const;
  [[nodiscard]] bool is_sorted() const { return sort_.has_value(); }
  [[nodiscard]] bool has_time_quantum() const { return time_quantum_.has_value(); }
  /// Whether --event names only VMs' counters.
  [[nodiscard]] bool wants_counters() const;
  /// The user's keys, or else the usual ones.
  [[nodiscard]] SortKeys keys(std::vector<const Key*> usual) const;

  /// Names the files that were left out. For the key time, a `time_quantum` of 0 stands for the
  /// user's, or else a round one that suits the range.
  StoreSums ask(const StoreSelection& selection, SortKeys keys, bool call_chains);
  /// A quick look at the coverage, the totals and the labels.
  StoreSums survey(const StoreSelection& selection) { return ask(selection, {}, false); }
  /// The length of a period: --time-quantum, or else one that gives at most `most` periods.
  [[nodiscard]] Millis period_for(const Coverage& coverage, size_t most) const;

  /// The comments that name the store and the conditions, above a table.
  [[nodiscard]] std::string heading() const;
  /// The title is the store and the conditions.
  [[nodiscard]] PageFrame frame(const StoreSums& sums, const StoreSelection& selection) const;
  /// The exit status: 1 if a file was left out, as for a damaged recording.
  [[nodiscard]] int status() const { return bad_files_.empty() ? 0 : 1; }
  /// Calls the free function `guard_output`, and also refuses a place among the store's files.
  [[nodiscard]] mode_t guard_output(const std::string& output) const;

 private:
  StoreOptions store_;
  StoreSelection selection_;
  std::vector<std::string> events_;
  std::optional<std::string> sort_;
  std::optional<Millis> time_quantum_;
  /// One time for all options, so that two periods that are meant to touch do.
  UtcTime now_ = utc_now();
  std::optional<StoreReader> reader_;
  std::set<std::string> bad_files_;
  std::set<std::string> notes_;
};

/// "host=web1, release!=1.2".
std::string conditions_text(const StoreSelection& selection);

/// Whether a page has room for all labels and times of what was surveyed.
bool fits_page_in_full(const StoreSums& survey);
/// The keys with all labels, the users' among them; or else with only the few that a page needs.
SortKeys with_store_labels(SortKeys keys, const std::vector<std::string>& label_names,
                           bool in_full);

/// For a view that has nothing to show without samples.
Error nothing_sampled(const StoreSums& sums, std::string_view selection);

}  // namespace reperf
