#pragma once

#include <memory>

#include "base/files/file.h"
#include "fleet/net/s3_settings.h"
#include "fleet/sql/engine.h"

namespace reperf {

struct DuckDbLibrary;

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

  /// Lets queries read s3:// URLs. Throws, with the way to install it, if httpfs is missing.
  void allow_s3(const S3Settings& settings);

  [[nodiscard]] Dialect dialect() const override { return Dialect::duckdb; }
  void run(const std::string& sql, const SqlRows& rows = {}) override;

  /// The bytes of a Parquet file with a query's rows.
  std::string parquet_bytes(const std::string& query);
  /// An unnamed file with the same, on disk. `options` are further ones of COPY.
  UniqueFd parquet_file(const std::string& query, std::string_view options);

 private:
  /// Returns one of the two empty files.
  UniqueFd write_parquet(UniqueFd draft, UniqueFd file, const std::string& query,
                         std::string_view options);

  friend class DuckDbAppender;
  struct State;
  std::unique_ptr<State> state_;
};

/// Adds rows to a table, cell by cell. They are sure to be there only after `finish`.
class DuckDbAppender {
 public:
  DuckDbAppender(DuckDb& database, const std::string& table);
  DuckDbAppender(const DuckDbAppender&) = delete;
  DuckDbAppender& operator=(const DuckDbAppender&) = delete;
  ~DuckDbAppender();

  /// It must be UTF-8.
  DuckDbAppender& text(std::string_view value);
  DuckDbAppender& number(i64 value);
  void end_row();
  void finish();

 private:
  void check(int status) const;

  const DuckDbLibrary& library_;
  void* appender_ = nullptr;
};

/// A path under which DuckDB reads the open file.
std::string descriptor_path(int fd);

}  // namespace reperf
