#include "fleet/compaction/merge_sources.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/file_reading.h"

namespace reperf {

std::string MergeSources::name_in(std::string_view path_column) const {
  return formatted("{}[length({}) + 2:]", path_column, sql_text(address_.text()));
}

std::string MergeSources::rows(Names names) const {
  return formatted("(SELECT *, {} AS file FROM read_parquet({}, hive_partitioning = false))",
                   name_in("filename"), sql_file_list(address_, names));
}

std::string MergeSources::sizes(Names names) const {
  return formatted(
      "(SELECT {} AS file, file_size_bytes::BIGINT AS bytes FROM parquet_file_metadata({}))",
      name_in("file_name"), sql_file_list(address_, names));
}

void MergeSources::read_sound(Names names, const std::function<void(Names)>& read) {
  if (names.empty()) return;
  try {
    check_store_columns(database_, address_, names);
    return read(names);
  } catch (const Error& failure) {
    if (!is_gone(failure) && !may_blame_store_file(address_, failure)) throw;
    if (names.size() == 1) return blame(names[0], failure);
  }
  read_sound(names.first(names.size() / 2), read);
  read_sound(names.subspan(names.size() / 2), read);
}

void MergeSources::leave_out(const std::string& name, std::string_view reason) {
  if (left_out_.insert(name).second && !reason.empty())
    bad_file_(formatted("Left '{}/{}' as it is: {}.", address_.text(), printable(name), reason));
}

bool MergeSources::is_gone(const Error& failure) {
  return mentions_any(failure.what(), {"No files found that match", "No such file or directory",
                                       "Stale file handle", "HTTP 404", "404 (Not Found)"});
}

/// A file of a newer version may have any other columns, and must not pass for a foreign one.
void MergeSources::blame(const std::string& name, const Error& failure) {
  if (is_gone(failure)) return leave_out(name, {});
  i64 version = 0;
  try {
    database_.run(formatted("SELECT max(version)::BIGINT FROM read_parquet({}, hive_partitioning = "
                            "false)",
                            sql_file_list(address_, {&name, 1})),
                  [&](std::span<const SqlValue> row) { version = row[0].number; });
  } catch (const Error&) {
    version = 0;
  }
  refuse_newer_file(formatted("{}/{}", address_.text(), name), version);
  leave_out(name, failure.what());
}

}  // namespace reperf
