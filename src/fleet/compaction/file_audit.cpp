#include "fleet/compaction/file_audit.h"

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/layout.h"
#include "fleet/store/parquet_writer.h"

namespace reperf {
namespace {

std::string all_present(std::string_view columns) {
  return join(split(columns, " "), " IS NOT NULL AND ") + " IS NOT NULL";
}

std::string hash_of_columns(std::string_view columns) {
  return formatted("hash({})", join(split(columns, " "), ", "));
}

std::string audit_of_intervals(const std::string& rows) {
  return formatted(
      R"(CREATE OR REPLACE TABLE entering AS
SELECT file, interval_id, max(sample_rows) AS sample_rows,
  sum(CASE kind WHEN 'interval' THEN {interval_hash} WHEN 'sample' THEN {sample_hash} END) AS digest,
  CASE WHEN NOT bool_and(coalesce(version = {version} AND CASE kind
      WHEN 'interval' THEN {interval} AND least(length_ms, cpus, lost) >= 0 AND json_valid(labels)
      WHEN 'sample' THEN {sample} AND least(samples, weight) >= 0
        AND weight_unit IN ('nanoseconds', 'count')
      WHEN 'stack' THEN {stack} AND interval_id IS NULL END, false))
    THEN 'it has rows with impossible values'
  WHEN interval_id IS NOT NULL AND (count(*) FILTER (kind = 'interval') <> 1
      OR count(*) FILTER (kind = 'sample') <> max(sample_rows)
      OR min(hash(time, host, labels)) <> max(hash(time, host, labels)))
    THEN 'its samples are not those that its intervals count' END AS fault
FROM {rows} GROUP BY file, interval_id)",
      fmt::arg("rows", rows), fmt::arg("version", kStoreVersion),
      fmt::arg("interval_hash", hash_of_columns(kIntervalColumns)),
      fmt::arg("sample_hash", hash_of_columns(kSampleColumns)),
      fmt::arg("interval", all_present(kIntervalColumns)),
      fmt::arg("sample", all_present(kSampleColumns)),
      fmt::arg("stack", all_present(kStackColumns)));
}

/// A merged file keeps one text for each id, so a false one would spread to other hosts' samples.
std::string audit_of_stacks(const std::string& rows) {
  return formatted(
      R"(SELECT 'it lacks the text of a stack' FROM {0} WHERE kind <> 'interval'
  GROUP BY file, stack_id HAVING count(stack) = 0
UNION ALL SELECT 'the text of a stack does not match its id'
  FROM (SELECT DISTINCT stack_id, stack, binaries, kinds FROM {0} WHERE stack IS NOT NULL)
  WHERE NOT ({1}) OR stack_id <> {2})",
      rows, all_present(kStackColumns), kStackIdSql);
}

}  // namespace

FileAudit::FileAudit(DuckDb& database) : database_(database) {
  database.run(formatted(
      "CREATE OR REPLACE TABLE {} (file TEXT, interval_id BIGINT, sample_rows BIGINT, digest "
      "HUGEINT)",
      kTable));
}

void FileAudit::enter(const std::string& rows, std::span<const std::string> files) {
  const SqlRows refuse = [](std::span<const SqlValue> row) {
    throw Error(std::string(row[0].text));
  };
  database_.run(audit_of_intervals(rows));
  database_.run("SELECT fault FROM entering WHERE fault IS NOT NULL", refuse);
  database_.run("DELETE FROM entering WHERE interval_id IS NULL");
  std::map<std::string, u64> found;
  database_.run("SELECT file, sum(sample_rows)::BIGINT FROM entering GROUP BY file",
                [&](std::span<const SqlValue> row) {
                  found.emplace(row[0].text, static_cast<u64>(row[1].number));
                });
  if (found.size() != files.size()) throw Error("it has no intervals");
  database_.run(audit_of_stacks(rows), refuse);
  database_.run(formatted("INSERT INTO {} SELECT * EXCLUDE (fault) FROM entering", kTable));
  sample_rows_.merge(found);
}

void FileAudit::forget(std::span<const std::string> files) {
  // Deleted rows would keep their memory.
  database_.run(formatted("CREATE OR REPLACE TABLE {0} AS FROM {0} WHERE file NOT IN {1}", kTable,
                          sql_text_table(files)));
  for (const std::string& file : files) sample_rows_.erase(file);
}

std::set<std::string> FileAudit::replaced(std::span<const std::string> files) {
  return with_later_copies(files, "later.digest = own.digest");
}

std::set<std::string> FileAudit::overshadowed(std::span<const std::string> files) {
  return with_later_copies(files, "true");
}

std::set<std::string> FileAudit::with_later_copies(std::span<const std::string> files,
                                                   std::string_view condition) {
  std::set<std::string> found;
  database_.run(
      formatted("SELECT file FROM {0} own WHERE file IN {1} GROUP BY file HAVING bool_and(EXISTS "
                "(FROM {0} later WHERE later.interval_id = own.interval_id AND later.file > "
                "own.file AND {2}))",
                kTable, sql_text_table(files), condition),
      [&](std::span<const SqlValue> row) { found.emplace(row[0].text); });
  return found;
}

std::string FileAudit::counted_rows(const std::string& rows) {
  database_.run(
      formatted("CREATE OR REPLACE TABLE copies AS SELECT file, interval_id FROM {} QUALIFY file < "
                "max(file) OVER (PARTITION BY interval_id)",
                kTable));
  return formatted("(FROM {} ANTI JOIN copies USING (file, interval_id))", rows);
}

bool FileAudit::is_merger_of(const std::string& file, std::span<const std::string> sources) {
  bool is_equal = true;
  database_.run(
      formatted(
          "SELECT interval_id FROM {} ANTI JOIN copies USING (file, interval_id) WHERE file = "
          "{} OR file IN {} GROUP BY interval_id, sample_rows, digest HAVING count(*) <> 2",
          kTable, sql_text(file), sql_text_table(sources)),
      [&](std::span<const SqlValue>) { is_equal = false; });
  return is_equal;
}

std::string sql_text_table(std::span<const std::string> texts) {
  std::vector<std::string> literals;
  literals.reserve(texts.size());
  for (const std::string& text : texts) literals.push_back(sql_text(text));
  return formatted("(SELECT unnest([{}]::TEXT[]))", join(literals, ", "));
}

}  // namespace reperf
