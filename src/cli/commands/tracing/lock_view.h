#pragma once

#include <optional>
#include <string>
#include "analysis/locks/lock_table.h"
#include "analysis/locks/lock_waits.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/running/target_options.h"
#include "cli/shared/spans/span_stack_options.h"
#include "output/locks/lock_text.h"

namespace reperf {

/// What `lock report` and `lock contention` have in common: their options, and the way from a
/// recording or a running target to a table.
class LockView {
 public:
  /// `is_report` chooses the text and the defaults of `lock report`.
  explicit LockView(bool is_report);

  OptionTable table_options();
  OptionTable contention_options();
  /// These return the exit status.
  int read(InputOptions& input);
  int watch(TargetOptions& targets, const Target& target, size_t pages);

  LockQuery& query() { return query_; }
  [[nodiscard]] const SpanStackOptions& stacks() const { return stacks_; }

 private:
  void set_grouping(LockGrouping grouping);
  void settle();
  void show(LockWaits& waits, const Session& session, std::optional<Timestamp> end) const;
  void explain(const LockTable& table) const;

  LockQuery query_;
  LockStyle style_;
  SpanStackOptions stacks_;
  std::optional<ProfileOptions> profile_options_;
  std::optional<LockGrouping> grouping_;
  std::optional<std::string> output_;
  mode_t output_mode_ = kPrivateMode;
  bool json_ = false;
};

}  // namespace reperf
