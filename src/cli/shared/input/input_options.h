#pragma once

#include <memory>

#include "cli/shared/console/console.h"
#include "cli/shared/input/filter_options.h"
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

  /// -i and -f.
  OptionTable input_options();
  Option force_option();
  Option jobs_option();
  Option verbose_option();
  /// -D.
  OptionTable dump_option();
  /// --header and its variants, and -D.
  OptionTable header_options();
  /// --symfs, --kallsyms and --vmlinux.
  OptionTable symbol_options();
  /// The same without the letter -k, for the commands whose stacks are optional.
  OptionTable stack_symbol_options();
  OptionTable guest_options() { return guest_file_options(symbols_.guests); }
  /// perf's choices of how to find symbols, lines and frames.
  OptionTable finding_options();
  OptionTable switch_options() { return filters_.switch_options(); }
  /// -v, --jobs, the filters, and the options for symbols, guests and call chains.
  OptionTable analysis_options();
  /// These two are for commands that sum call chains.
  Option ignore_callees_option();
  Option critical_path_option() { return filters_.critical_path_option(); }

  void set_jobs(unsigned jobs) { jobs_ = jobs; }
  /// How often -v was given.
  [[nodiscard]] unsigned verbosity() const { return verbosity_; }
  [[nodiscard]] const SwitchOptions& switches() const { return filters_.switches(); }
  [[nodiscard]] bool names_input() const { return path_.has_value(); }
  /// Whether one of `stack_symbol_options` was given.
  [[nodiscard]] bool names_stack_symbols() const { return names_stack_symbols_; }
  [[nodiscard]] bool is_forced() const { return force_; }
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
  OptionTable spelling_options();

  KvmContext kvm_;
  std::optional<std::string> path_;
  /// Settled on first use, since that may wait for standard input.
  mutable std::optional<std::string> default_path_;
  UniqueFd spooled_;
  SymbolOptions symbols_;
  S390GuestRule s390_guest_rule_ = S390GuestRule::configuration_level;
  bool hides_guests_ = false;
  bool losses_shown_ = false;
  bool advice_shown_ = false;
  bool names_stack_symbols_ = false;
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
