#pragma once

#include <span>
#include <string>
#include <vector>

namespace reperf {

struct SearchResult {
  /// For each text.
  std::vector<bool> matches;
  /// Why the pattern was of no use as a regular expression, if nothing matched for that reason.
  std::string problem;
};

/// Finds the texts that contain the pattern, whatever their case. Only if none does is it taken for
/// an extended regular expression, so "operator[]" and "[unknown]" need no escapes.
SearchResult search_texts(std::string_view pattern, std::span<const std::string> texts);

}  // namespace reperf
