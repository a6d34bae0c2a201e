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

  [[nodiscard]] std::string amazon_host() const;
  /// Without a slash at its end.
  [[nodiscard]] std::string bucket_url(const std::string& bucket) const;
};

/// The fix for a refusal when `key_id` is empty.
constexpr const char* kNoS3Credentials =
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in ~/.aws/credentials or the "
    "file that AWS_SHARED_CREDENTIALS_FILE names. reperf does not ask the instance's metadata or "
    "any other service for credentials.";

}  // namespace reperf
