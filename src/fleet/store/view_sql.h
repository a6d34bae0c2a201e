#pragma once

#include <string>
#include <string_view>

#include "fleet/net/s3_settings.h"
#include "fleet/sql/engine.h"
#include "fleet/store/store_address.h"

namespace reperf {

/// The rows of all files, with the columns of `kStoreColumns` and a DATE named `day`.
constexpr std::string_view kFilesTable = "profile_files";

/// Where Trino keeps the table and the view. Both names are words in lower case.
struct TrinoSchema {
  std::string catalog = "hive";
  std::string name = "reperf";

  /// From CATALOG, or CATALOG and SCHEMA with the separator between them. Throws for other texts.
  static TrinoSchema parse(std::string_view text, char separator);

  /// As SQL.
  [[nodiscard]] std::string qualified(std::string_view object) const;
  /// The statement that makes Trino see which days the store has now.
  [[nodiscard]] std::string sync_sql() const;
};

/// The store's address as Trino's table has it.
std::string trino_location(const StoreAddress& store);

/// These return the statements that define the view `profiles`, each with a semicolon at its end.
/// Of `s3`, only the endpoint and the region are used.
std::string duckdb_view_sql(const StoreAddress& store, const S3Settings& s3 = {});
std::string trino_view_sql(const StoreAddress& store, const TrinoSchema& schema);
std::string spark_view_sql(const StoreAddress& store);

}  // namespace reperf
