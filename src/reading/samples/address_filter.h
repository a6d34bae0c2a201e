#pragma once

#include "reading/samples/sample_reader.h"

namespace reperf {

/// Chooses samples by a list of functions that also holds addresses, as that of `script -S` may.
class AddressFilter {
 public:
  AddressFilter() = default;
  /// If any of the filter's functions is an address, takes them all over from it. An address stands
  /// for `range` bytes, and for a function that starts there, in memory or in its file.
  AddressFilter(SampleFilter& filter, u64 range);

  [[nodiscard]] bool empty() const { return addresses_.empty(); }
  bool accepts(SampleReader& reader) const { return empty() || matches(reader); }

 private:
  bool matches(SampleReader& reader) const;

  /// Sorted.
  std::vector<u64> addresses_;
  u64 range_ = 1;
  NameSet names_;
};

}  // namespace reperf
