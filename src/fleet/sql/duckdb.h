#pragma once

#include <memory>

#include "fleet/net/s3_settings.h"
#include "fleet/sql/engine.h"

namespace reperf {

struct DuckDbLimits {
  /// 0 for all CPUs.
  unsigned threads = 0;
  /// Beyond this it works on disk; 0 for a share of the machine's.
  u64 memory_bytes = 0;
};

/// An embedded DuckDB in memory, for one thread at a time. The first one loads the library.
class DuckDb : public SqlEngine {
 public:
  /// Throws, with the way to install it, if the library is missing.
  explicit DuckDb(DuckDbLimits limits = {});
  ~DuckDb() override;

  /// Lets queries read s3:// URLs.
  void allow_s3(const S3Settings& settings);

  [[nodiscard]] Dialect dialect() const override { return Dialect::duckdb; }
  void run(const std::string& sql, const SqlRows& rows = {}) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
