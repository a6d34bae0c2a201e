#include "fleet/sql/duckdb_library.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "base/files/file.h"
#include "base/shared_library.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::pair<int, int> kOldestDuckDb{1, 5};

bool names_a_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::string without_links(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  return ::realpath(path.c_str(), real.data()) != nullptr ? real.data() : path;
}

std::string folder_above(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// A program with capabilities takes no orders from its environment.
std::string trusted_setting(const char* name) {
  return ::getauxval(AT_SECURE) != 0 ? "" : environment(name);
}

/// A service's ambient capabilities come with an ordinary user, and without AT_SECURE.
bool runs_with_capabilities() {
  const std::string status = read_file("/proc/self/status").value_or("");
  return !status.empty() && status.find("CapPrm:\t0000000000000000") == std::string::npos;
}

/// With privileges, we run no code that others could have put in a place that we only guessed.
void check_only_root_writes(const std::string& file) {
  if (::geteuid() != 0 && ::getauxval(AT_SECURE) == 0 && !runs_with_capabilities()) return;
  for (std::string path = file; !path.empty(); path = folder_above(path)) {
    struct stat status {};
    const bool is_roots = ::stat(path.c_str(), &status) == 0 && status.st_uid == 0;
    const mode_t others = status.st_gid == 0 ? S_IWOTH : S_IWOTH | S_IWGRP;
    if (is_roots && ((status.st_mode & others) == 0 || (status.st_mode & S_ISVTX) != 0)) continue;
    throw Error(formatted("will not load {}, since other users than root can change {}",
                          printable(file), printable(path)),
                "Give it to root, or trust it by naming it in REPERF_DUCKDB.");
  }
}

SharedLibrary load_duckdb_file(const std::string& path) {
  if (const SharedLibrary library(path.c_str()); library) return library;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  const std::string cause = printable(::dlerror());
  const bool needs_newer_runtime = cause.find("libstdc++") != std::string::npos;
  throw Error("cannot load DuckDB: " + cause,
              needs_newer_runtime
                  ? "It needs a newer libstdc++ than this build of reperf has loaded. Use a build "
                    "with static dependencies, or set LD_LIBRARY_PATH to a folder with only a link "
                    "to the libstdc++.so.6 that came with DuckDB."
                  : "Set REPERF_DUCKDB to a libduckdb.so for this machine.");
}

SharedLibrary find_duckdb() {
  constexpr const char* kInPrefix = "/lib/libduckdb.so";
  if (const std::string named = trusted_setting("REPERF_DUCKDB"); !named.empty()) {
    for (const std::string& path : {named, named + kInPrefix, named + "/libduckdb.so"})
      if (names_a_file(path)) return load_duckdb_file(without_links(path));
    throw Error(formatted("REPERF_DUCKDB is {}, which holds no DuckDB", printable(named)),
                formatted("Name libduckdb.so or its conda prefix. To install it, run: {}",
                          kDuckDbInstallation));
  }
  if (const SharedLibrary library("libduckdb.so"); library) return library;
  for (const std::string& prefix : {trusted_setting("CONDA_PREFIX"), std::string("/opt/duckdb")}) {
    if (prefix.empty() || !names_a_file(prefix + kInPrefix)) continue;
    const std::string path = without_links(prefix + kInPrefix);
    check_only_root_writes(path);
    return load_duckdb_file(path);
  }
  throw Error("this needs DuckDB's library, libduckdb.so, which is not installed",
              formatted("Run '{}', or get it from duckdb.org and name it in REPERF_DUCKDB.",
                        kDuckDbInstallation));
}

void check_duckdb_version(const std::string& version, const std::string& file) {
  std::string_view rest = std::string_view(version).substr(version.starts_with('v') ? 1 : 0);
  const int first = parse_integer<int>(take_until(rest, '.')).value_or(0);
  const int second = parse_integer<int>(take_until(rest, '.')).value_or(0);
  if (std::pair(first, second) >= kOldestDuckDb) return;
  throw Error(formatted("{} is DuckDB {}, and this needs {}.{} or later", printable(file),
                        printable(version), kOldestDuckDb.first, kOldestDuckDb.second),
              formatted("Run '{}', and set REPERF_DUCKDB=/opt/duckdb.", kDuckDbInstallation));
}

std::string httpfs_beside(const std::string& file, const std::string& version) {
  const std::string folder =
      formatted("{}/duckdb/extensions/{}", folder_above(folder_above(file)), version);
  for (const std::string& platform : list_directory(folder)) {
    std::string path = formatted("{}/{}/httpfs.duckdb_extension", folder, platform);
    if (names_a_file(path)) return path;
  }
  return {};
}

DuckDbLibrary load_duckdb() {
  const SharedLibrary shared = find_duckdb();
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = shared.find<Function>(formatted("duckdb_{}", name).c_str());
    if (function == nullptr)
      throw Error(formatted("the library that should be DuckDB lacks duckdb_{}", name),
                  "Set REPERF_DUCKDB to the libduckdb.so of DuckDB 1.5.");
  };
  const char* (*version)() = nullptr;
  bind(version, "library_version");
  Dl_info origin{};
  ::dladdr(reinterpret_cast<void*>(version), &origin);
  const std::string file = without_links(origin.dli_fname);

  DuckDbLibrary library{};
  library.version = version();
  check_duckdb_version(library.version, file);
  library.own_httpfs = httpfs_beside(file, library.version);
  bind(library.create_config, "create_config");
  bind(library.set_config, "set_config");
  bind(library.destroy_config, "destroy_config");
  bind(library.open_ext, "open_ext");
  bind(library.close, "close");
  bind(library.connect, "connect");
  bind(library.disconnect, "disconnect");
  bind(library.free, "free");
  bind(library.prepare, "prepare");
  bind(library.prepare_error, "prepare_error");
  bind(library.destroy_prepare, "destroy_prepare");
  bind(library.execute_prepared, "execute_prepared");
  bind(library.execute_prepared_streaming, "execute_prepared_streaming");
  bind(library.result_error, "result_error");
  bind(library.destroy_result, "destroy_result");
  bind(library.column_count, "column_count");
  bind(library.column_type, "column_type");
  bind(library.fetch_chunk, "fetch_chunk");
  bind(library.destroy_data_chunk, "destroy_data_chunk");
  bind(library.data_chunk_get_size, "data_chunk_get_size");
  bind(library.data_chunk_get_vector, "data_chunk_get_vector");
  bind(library.vector_get_data, "vector_get_data");
  bind(library.vector_get_validity, "vector_get_validity");
  bind(library.appender_create, "appender_create");
  bind(library.appender_error, "appender_error");
  bind(library.append_int64, "append_int64");
  bind(library.append_varchar_length, "append_varchar_length");
  bind(library.appender_end_row, "appender_end_row");
  bind(library.appender_close, "appender_close");
  bind(library.appender_destroy, "appender_destroy");
  return library;
}

}  // namespace

const DuckDbLibrary& DuckDbLibrary::get() {
  static const DuckDbLibrary library = load_duckdb();
  return library;
}

}  // namespace reperf
