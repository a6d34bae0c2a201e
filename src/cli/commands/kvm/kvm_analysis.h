#pragma once

#include "analysis/spans/rules/kvm_rules.h"
#include "cli/commands/kvm/qmp_options.h"
#include "cli/shared/spans/span_options.h"
#include "cli/syntax/command.h"

namespace reperf {

/// What `kvm stat report` and `kvm stat live` are asked to show.
class KvmAnalysis {
 public:
  OptionTable options();
  /// What only one of the two commands takes.
  OptionTable report_options(InputOptions& input);
  OptionTable live_options(const KvmContext& context, TargetOptions& targets);
  [[nodiscard]] KvmRows rows() const { return question_.rows; }
  QmpOptions& qmp() { return qmp_; }

  /// These return the exit status.
  int report(InputOptions& input);
  int watch(TargetOptions& targets, const Target& target);

  SpanCommand spans{true};

 private:
  void add_grouping(std::string_view word);
  /// Throws if the options do not go together.
  void settle();
  SpanRules rules_for(const Recording& recording);
  SpanAnalysis span_analysis();

  KvmQuestion question_;
  QmpOptions qmp_;
  SymbolOptions live_symbols_;
  std::optional<Milliseconds> maps_timeout_;
  bool names_guest_code_ = false;
};

Command kvm_stat_live_command(const KvmContext& context);

}  // namespace reperf
