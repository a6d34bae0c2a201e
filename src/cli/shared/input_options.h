#pragma once

#include <memory>

#include "cli/shared/console.h"
#include "cli/shared/filter_options.h"
#include "cli/shared/kvm_context.h"
#include "cli/syntax/options.h"
#include "reading/samples/sample_filter.h"
#include "reading/samples/sample_reader.h"
#include "reading/session/session.h"

namespace reperf {

/// What the commands that read a recording have in common: their options, and the way from those
/// to a session.
class InputOptions {
 public:
  explicit InputOptions(const KvmContext& context = {});

  OptionTable input_options();
  Option jobs_option();
  /// -D, which is among the next too.
  OptionTable dump_option();
  OptionTable header_options();
  OptionTable symbol_options();
  OptionTable guest_options() { return guest_file_options(symbols_.guests); }
  Option verbose_option();
  /// How names are spelt.
  OptionTable spelling_options();
  /// perf's choices of how to find symbols, lines and frames.
  OptionTable finding_options();
  OptionTable switch_options() { return filters_.switch_options(); }
  /// For commands that sum call chains.
  Option ignore_callees_option();
  /// The filters and the options for call chains and for symbols, with all of the above but the
  /// last.
  OptionTable analysis_options();
  Option critical_path_option() { return filters_.critical_path_option(); }

  void set_jobs(unsigned jobs) { jobs_ = jobs; }
  /// How often -v was given.
  [[nodiscard]] unsigned verbosity() const { return verbosity_; }
  [[nodiscard]] const SwitchOptions& switches() const { return filters_.switches(); }
  [[nodiscard]] bool names_input() const { return path_.has_value(); }
  [[nodiscard]] std::string path() const;
  [[nodiscard]] Recording open() const;
  /// Lets `open` be called more than once, even for a pipe.
  void allow_rereading();
  void set_path(std::string path) { path_ = std::move(path); }

  /// Prints the description of the recording if that was asked for. True if nothing else was.
  [[nodiscard]] bool show_header(const Recording& recording) const;
  [[nodiscard]] bool shows_header() const { return header_ || full_header_; }

  [[nodiscard]] SampleFilter filter(const Recording& recording);
  [[nodiscard]] const std::optional<std::string>& time_ranges() const {
    return filters_.time_ranges();
  }
  [[nodiscard]] const ChainOptions& chains() const { return chains_; }

  /// Progress is shown unless `streams_output` is set and that output goes to the terminal too.
  std::unique_ptr<Session> start(Recording recording, bool wants_symbols, bool streams_output);

  void end_progress() { progress_.erase(); }

  /// The results have said what was lost, so `conclude` need not.
  void note_losses_shown() { losses_shown_ = true; }
  /// Prints the session's advice as comments among the results, so `conclude` need not.
  void print_advice_as_comments(const Session& session);
  /// Prints the session's warnings, after its results, and returns the exit status.
  [[nodiscard]] int conclude(const Session& session);

  [[nodiscard]] bool dumps() const { return dump_; }
  /// Does all that -D asks for.
  int dump(Recording recording);

 private:
  KvmContext kvm_;
  std::optional<std::string> path_;
  /// Settled on first use, since that may wait for standard input.
  mutable std::optional<std::string> default_path_;
  UniqueFd spooled_;
  SymbolOptions symbols_;
  S390GuestRule s390_guest_rule_ = S390GuestRule::configuration_level;
  bool hides_guests_ = false;
  bool losses_shown_ = false;
  std::vector<std::string> advice_shown_;
  bool dump_ = false;
  bool skips_hardware_trace_ = false;
  bool force_ = false;
  bool header_ = false;
  bool header_only_ = false;
  bool full_header_ = false;
  bool stitches_calls_ = false;
  unsigned verbosity_ = 0;
  unsigned jobs_ = 0;
  ChainOptions chains_;
  FilterOptions filters_;
  ProgressLine progress_;
};

/// What the user should know about the results of a session that has been read, losses first.
std::vector<std::string> warnings_of(const Session& session);

}  // namespace reperf
