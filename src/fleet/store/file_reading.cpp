#include "fleet/store/file_reading.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/layout.h"
#include "fleet/store/parquet_writer.h"

namespace reperf {

std::string literal_pattern(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    if (letter == '*' || letter == '?' || letter == '[') {
      pattern += {'[', letter, ']'};
    } else {
      pattern += letter;
    }
  }
  return pattern;
}

std::string sql_file_list(const StoreAddress& address, std::span<const std::string> names) {
  const std::string root = address.text() + '/';
  std::string list = "[";
  for (const std::string& name : names)
    list.append(list.size() > 1 ? ", " : "").append(sql_text(literal_pattern(root + name)));
  return list + ']';
}

void check_store_columns(DuckDb& database, const StoreAddress& address,
                         std::span<const std::string> names) {
  std::vector<std::string> columns;
  columns.reserve(kStoreColumns.size());
  for (const auto& [name, type] : kStoreColumns)
    columns.push_back(formatted("'{} {}'", name, duckdb_type(type)));
  // A statement holds some 20 KB for each file.
  constexpr size_t kSchemasAtOnce = 500;
  for (size_t at = 0; at < names.size(); at += kSchemasAtOnce) {
    const auto some = names.subspan(at, std::min(kSchemasAtOnce, names.size() - at));
    database.run(formatted("SELECT file_name FROM parquet_schema({0}) GROUP BY file_name HAVING "
                           "count(type) <> {1} OR count(DISTINCT name) FILTER (name || ' ' || "
                           "replace(duckdb_type, 'VARCHAR', 'TEXT') IN ({2})) <> {1}",
                           sql_file_list(address, some), columns.size(), join(columns, ", ")),
                 [](std::span<const SqlValue>) {
                   throw Error("it does not have a store's columns and types");
                 });
  }
}

bool may_blame_store_file(const StoreAddress& address, const Error& failure) {
  const std::string_view words = failure.what();
  // A damaged offset makes DuckDB ask for a range beyond the object's end.
  if (address.is_s3() && (words.starts_with("IO Error") || mentions_any(words, {"HTTP"})))
    return mentions_any(words, {"(HTTP 416", "mismatches requested range"});
  // Only a damaged length asks for gigabytes at once.
  if (words.starts_with("Out of Memory")) return mentions_any(words, {" GiB ("});
  // Only failures of the machine come with a fix.
  return failure.fix().empty() &&
         !mentions_any(words, {"FATAL Error", "Too many open files", "Could not write"});
}

void refuse_newer_file(std::string_view file, i64 version) {
  if (version <= kStoreVersion) return;
  throw Error(formatted("'{}' has version {} of the store's layout, and this reperf reads {}",
                        printable(file), version, kStoreVersion),
              "Install a reperf that is as new as the agents.");
}

}  // namespace reperf
