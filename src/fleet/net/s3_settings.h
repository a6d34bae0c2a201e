#pragma once

#include <string>

namespace reperf {

/// The AWS_* settings, for libcurl and DuckDB alike.
struct S3Settings {
  /// With its scheme; empty for Amazon's own.
  std::string endpoint;
  std::string region;
  /// Empty for anonymous access.
  std::string key_id;
  std::string secret;
  std::string session_token;
  std::string ca_file;

  /// From the environment and the files that it names. Throws if they are incomplete.
  static S3Settings current();
};

}  // namespace reperf
