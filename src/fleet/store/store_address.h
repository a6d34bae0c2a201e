#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace reperf {

/// Where a store is: a directory, or s3://BUCKET/PREFIX.
struct StoreAddress {
  /// Empty for a directory.
  std::string bucket;
  /// The absolute path or the prefix, without a slash at its end. A prefix may be empty.
  std::string path;

  /// Throws if it is neither.
  static StoreAddress parse(std::string_view text);

  [[nodiscard]] bool is_s3() const { return !bucket.empty(); }
  /// The path or the s3:// URL, without a slash at its end.
  [[nodiscard]] std::string text() const;
};

}  // namespace reperf
