#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// A table of a protobuf format: distinct strings or encoded messages, of which the first is empty.
class Numbering {
 public:
  Numbering() { number(""); }

  u32 number(const std::string& value) {
    const auto [entry, added] = numbers_.try_emplace(value, static_cast<u32>(values_.size()));
    if (added) values_.push_back(value);
    return entry->second;
  }
  [[nodiscard]] const std::vector<std::string>& values() const { return values_; }

 private:
  std::vector<std::string> values_;
  absl::flat_hash_map<std::string, u32> numbers_;
};

}  // namespace reperf
