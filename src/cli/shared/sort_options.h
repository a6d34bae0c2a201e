#pragma once

#include <optional>

#include "analysis/keys/keys.h"
#include "cli/syntax/options.h"

namespace reperf {

/// --sort and --time-quantum, which every view of a profile takes.
class SortOptions {
 public:
  /// `names` are those of --sort; `help` says what it does here, and its default.
  OptionTable options(std::string_view names, std::string_view help);

  [[nodiscard]] bool given() const { return text_.has_value(); }
  /// The user's keys, or else the usual ones.
  [[nodiscard]] SortKeys keys(std::vector<const Key*> usual) const;

 private:
  std::optional<std::string> text_;
  std::optional<u64> time_quantum_;
};

/// The usual keys on a terminal. No script reads that, so guests get a column for their VM.
std::vector<const Key*> browser_keys(bool shows_guests);

}  // namespace reperf
