#pragma once

#include <map>
#include <optional>
#include <string>
#include "symbols/binary.h"

namespace reperf {

/// Counts the samples in functions that have no symbols, to say what would name them. One thread at
/// a time may use it.
class UnnamedTally {
 public:
  void add_total(u64 samples) { total_ += samples; }
  void add(const Binary& binary, u64 samples);

  /// Empty unless some binary has a noticeable share of the samples in such functions.
  [[nodiscard]] std::string describe(const SymbolLoader& loader);

 private:
  struct Stripped {
    std::string short_name;
    u64 samples = 0;
    /// Looked for once. Empty if there is none.
    std::optional<std::string> package;
  };

  u64 total_ = 0;
  /// By path.
  std::map<std::string, Stripped> binaries_;
};

}  // namespace reperf
