#pragma once

#include <optional>

#include "analysis/keys/trace_keys.h"
#include "cli/syntax/options.h"

namespace reperf {

/// --sort and --time-quantum, which every view of a profile takes.
class SortOptions {
 public:
  /// `names` are those of --sort; `help` says what it does here, and its default.
  OptionTable options(std::string_view names, std::string_view help);

  /// --fields under these names, and --raw-trace, for a view with a table like that of `report`.
  /// Only such a view takes figures in --sort.
  OptionTable field_options(std::string_view names);
  /// --parent and --ns.
  OptionTable key_options();

  /// Makes the fields of the recording's tracepoints keys.
  void learn_fields_of(const Recording& recording);
  /// If that recording has only tracepoints, their text takes the place of the usual keys.
  void prefer_trace_text() { prefers_trace_text_ = true; }

  [[nodiscard]] bool given() const { return text_ || fields_; }
  [[nodiscard]] bool mentions(std::string_view word) const {
    return text_ && text_->find(word) != std::string::npos;
  }
  [[nodiscard]] bool raw_trace() const { return raw_trace_; }
  [[nodiscard]] bool has_preset() const { return preset_.has_value(); }
  void drop_preset() { preset_.reset(); }
  /// The user's keys, or else the usual ones. Throws if a word is no key.
  [[nodiscard]] SortKeys keys(std::vector<const Key*> usual) const;

 private:
  std::optional<std::string> text_;
  /// From a configuration file. It replaces the usual keys of a view of functions.
  std::optional<std::string> preset_;
  std::optional<std::string> fields_;
  std::optional<u64> time_quantum_;
  std::optional<Pattern> parent_;
  std::optional<TraceEvents> tracepoints_;
  bool shows_figures_ = false;
  bool prefers_trace_text_ = false;
  bool raw_trace_ = false;
  bool nanoseconds_ = false;
};

/// The usual keys on a terminal. No script reads that, so guests get a column for their VM.
std::vector<const Key*> browser_keys(bool shows_guests);

}  // namespace reperf
