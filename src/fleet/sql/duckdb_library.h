#pragma once

// What we use of DuckDB's C interface. Packages of the library often lack its header, so the
// declarations are ours. Its handles are all pointers, and a status other than 0 is a failure.

#include <array>
#include <string>

#include "base/types.h"

namespace reperf {

/// duckdb_result, of which only functions may read.
struct DuckDbResult {
  std::array<u64, 3> counts{};
  std::array<void*, 3> pointers{};
};

struct DuckDbLibrary {
  /// Loads it on the first call. Throws, with the way to install it, if that fails.
  static const DuckDbLibrary& get();

  /// The unsigned httpfs extension that conda-forge installs beside it; empty if there is none.
  std::string own_httpfs;
  /// As "v1.5.1".
  std::string version;

  // Each is the function of that name with "duckdb_" in front.
  int (*create_config)(void**);
  int (*set_config)(void*, const char*, const char*);
  void (*destroy_config)(void**);
  int (*open_ext)(const char*, void**, void*, char**);
  void (*close)(void**);
  int (*connect)(void*, void**);
  void (*disconnect)(void**);
  void (*free)(void*);

  int (*prepare)(void*, const char*, void**);
  const char* (*prepare_error)(void*);
  void (*destroy_prepare)(void**);
  int (*execute_prepared)(void*, DuckDbResult*);
  int (*execute_prepared_streaming)(void*, DuckDbResult*);
  const char* (*result_error)(DuckDbResult*);
  void (*destroy_result)(DuckDbResult*);
  u64 (*column_count)(DuckDbResult*);
  int (*column_type)(DuckDbResult*, u64);
  void* (*fetch_chunk)(DuckDbResult);
  void (*destroy_data_chunk)(void**);
  u64 (*data_chunk_get_size)(void*);
  void* (*data_chunk_get_vector)(void*, u64);
  void* (*vector_get_data)(void*);
  u64* (*vector_get_validity)(void*);

  int (*appender_create)(void*, const char*, const char*, void**);
  const char* (*appender_error)(void*);
  int (*append_int64)(void*, i64);
  int (*append_varchar_length)(void*, const char*, u64);
  int (*appender_end_row)(void*);
  int (*appender_close)(void*);
  int (*appender_destroy)(void**);
};

/// The command that installs the library and httpfs.
constexpr std::string_view kDuckDbInstallation =
    "micromamba create -p /opt/duckdb -c conda-forge duckdb-extension-httpfs";

}  // namespace reperf
