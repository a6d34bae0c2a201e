// Intervals come first, then samples, then stacks, so that a query skips row groups by `kind`, and
// by `host` and `time`. In that order a sample costs little more than its stack's id, and a stack
// little more than what it does not share with the one before.

#include "fleet/store/merged_file.h"

#include <random>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/layout.h"
#include "fleet/store/parquet_writer.h"

namespace reperf {
namespace {

constexpr size_t kGenerationDigits = 6;
/// The dictionary of a row group may hold all its stacks' ids.
constexpr std::string_view kMergedFileOptions =
    "ROW_GROUP_SIZE 122880, DICTIONARY_SIZE_LIMIT 122880, COMPRESSION_LEVEL 6";

}  // namespace

UniqueFd write_merged_file(DuckDb& database, const std::string& rows) {
  const auto part = [&](std::string_view kind, std::string_view columns, std::string_view rest) {
    return formatted("SELECT {} FROM (SELECT {} FROM {} WHERE {})", store_row_sql(kind, columns),
                     join(split(columns, " "), ", "), rows, rest);
  };
  const std::array parts{
      part("interval", kIntervalColumns, "kind = 'interval' ORDER BY host, time, interval_id"),
      part("sample", kSampleColumns,
           formatted("kind = 'sample' ORDER BY host, time, interval_id, event, {}, stack_id",
                     join(kRowLabels, ", "))),
      part("stack", kStackColumns,
           formatted("stack IS NOT NULL AND stack_id IN (SELECT stack_id FROM {} WHERE kind = "
                     "'sample') GROUP BY ALL ORDER BY stack, stack_id",
                     rows))};
  return database.parquet_file(join(parts, " UNION ALL "), kMergedFileOptions);
}

std::string merged_file_name(std::string_view day, u32 generation) {
  std::random_device random;
  return formatted("day={}/{}{:0{}}-{:08x}{:08x}.parquet", day, kMergedFilePrefix, generation,
                   kGenerationDigits, random(), random());
}

std::optional<u32> generation_of_file(std::string_view name) {
  std::string_view rest = base_name(name);
  if (!rest.starts_with(kMergedFilePrefix)) return std::nullopt;
  rest.remove_prefix(kMergedFilePrefix.size());
  const std::string_view digits = take_until(rest, '-');
  return digits.size() == kGenerationDigits ? parse_integer<u32>(digits) : std::nullopt;
}

}  // namespace reperf
