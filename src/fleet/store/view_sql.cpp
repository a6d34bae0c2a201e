// The view `profiles` has each sample row once, with its texts.
//
// An engine lists the files anew for each scan, and a day may be merged between two scans. So one
// scan alone decides which rows there are, and grouping folds the copies of an interval. A second
// only supplies the texts that merged files keep apart, from any row that has them. Filters on the
// grouped columns reach the files.

#include "fleet/store/view_sql.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/file_reading.h"
#include "fleet/store/layout.h"

namespace reperf {
namespace {

/// How one engine says what the view needs.
struct ViewWords {
  /// By StoreType.
  std::array<std::string_view, 4> types;
  std::string_view fail;
  std::string_view file_name;
  std::string_view label_map;
};

constexpr ViewWords kDuckDbWords{
    {"VARCHAR"}, "error", "filename", "CAST(CAST(labels AS JSON) AS MAP(VARCHAR, VARCHAR))"};
constexpr ViewWords kTrinoWords{{"VARCHAR", "INTEGER", "BIGINT", "TIMESTAMP"},
                                "fail",
                                "\"$path\"",
                                "CAST(json_parse(labels) AS MAP(VARCHAR, VARCHAR))"};
/// Spark shows no file's name through a view, and input_file_name() would hold filters back.
constexpr ViewWords kSparkWords{{"STRING", "INT", "BIGINT", "TIMESTAMP_NTZ"},
                                "raise_error",
                                "'A file of ' || CAST(day AS STRING)",
                                "from_json(labels, 'MAP<STRING, STRING>')"};

constexpr std::string_view kViewComment =
    "-- A row of profiles sums the samples of one interval that agree in event, labels and stack.\n"
    "-- Times and days are in UTC. A condition on day spares the files of other days.\n";

std::string column_definitions(const ViewWords& words) {
  std::string text;
  for (const StoreColumn& column : kStoreColumns)
    text += formatted("  {} {},\n", column.name, words.types[raw(column.type)]);
  return text + "  day DATE";
}

/// The view's query. `first_tables` are common table expressions that `files` may name.
std::string view_query(const ViewWords& words, std::string_view files,
                       std::string_view first_tables = {}) {
  std::vector<std::string_view> other_labels(kRowLabels.begin(), kRowLabels.end());
  std::erase(other_labels, "comm");
  return formatted(
      R"(WITH {first_tables}sampled AS (
  SELECT {identity},
    max(stack) AS stack, max(binaries) AS binaries
  FROM {files}
  WHERE CASE WHEN version > {version}
    THEN {fail}({file} || ' has version ' || CAST(version AS {text}) ||
      ' of the layout, and this view reads {version}. Define it again with a newer reperf.')
    ELSE kind = 'sample' END
  GROUP BY {identity}
), texts AS (
  SELECT day, stack_id, max(stack) AS stack, max(binaries) AS binaries
  FROM {files}
  WHERE stack IS NOT NULL
  GROUP BY day, stack_id
)
SELECT time, host, comm, event, coalesce(sampled.stack, texts.stack) AS stack,
  samples, weight, weight_unit, coalesce(sampled.binaries, texts.binaries) AS binaries,
  {other_labels},
  {label_map} AS labels, sampled.day
FROM sampled LEFT JOIN texts ON sampled.day = texts.day AND sampled.stack_id = texts.stack_id;
)",
      fmt::arg("first_tables", first_tables), fmt::arg("files", files),
      fmt::arg("identity", formatted("day, interval_id, time, host, labels, event, weight_unit,\n"
                                     "    {}, samples, weight, stack_id",
                                     join(kRowLabels, ", "))),
      fmt::arg("version", kStoreVersion), fmt::arg("fail", words.fail),
      fmt::arg("file", words.file_name), fmt::arg("text", words.types[0]),
      fmt::arg("other_labels", join(other_labels, ", ")), fmt::arg("label_map", words.label_map));
}

/// Spark takes every path as a pattern.
std::string hadoop_pattern(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    if (std::string_view("\\*?[]{}").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

std::string duckdb_s3_sql(const S3Settings& s3) {
  std::string sql =
      "-- DuckDB takes credentials from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and\n"
      "-- AWS_SESSION_TOKEN, or from CREATE SECRET. With conda-forge's httpfs, run duckdb "
      "-unsigned.\n"
      "LOAD httpfs;\n";
  const auto set = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) sql += formatted("SET {} = {};\n", name, sql_text(value));
  };
  set("s3_region", s3.region);
  set("ca_cert_file", s3.ca_file);
  if (const size_t scheme = s3.endpoint.find("://"); scheme != std::string::npos) {
    set("s3_endpoint", s3.endpoint.substr(scheme + 3));
    set("s3_url_style", "path");
    set("s3_use_ssl", s3.endpoint.starts_with("https") ? "true" : "false");
  }
  return sql;
}

}  // namespace

TrinoSchema TrinoSchema::parse(std::string_view text, char separator) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> names = split(lower, {&separator, 1});
  const auto is_word = [](std::string_view part) {
    return part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
  };
  if (names.empty() || names.size() > 2 || !std::ranges::all_of(names, is_word)) {
    throw Error(
        formatted("'{}' names no schema of Trino", printable(text)),
        formatted("Give CATALOG or CATALOG{}SCHEMA, in letters, digits, '_' and '-'.", separator));
  }
  TrinoSchema schema;
  schema.catalog = names[0];
  if (names.size() == 2) schema.name = names[1];
  return schema;
}

std::string TrinoSchema::qualified(std::string_view object) const {
  return formatted(R"("{}"."{}"."{}")", catalog, name, object);
}

std::string TrinoSchema::sync_sql() const {
  return formatted(R"(CALL "{}".system.sync_partition_metadata('{}', '{}', 'FULL'))", catalog, name,
                   kFilesTable);
}

std::string trino_location(const StoreAddress& store) {
  return (store.is_s3() ? "" : "file://") + store.text();
}

std::string duckdb_view_sql(const StoreAddress& store, const S3Settings& s3) {
  // DuckDB lists what precedes the first wildcard, and SeaweedFS gives only 1,000 files if that
  // ends within a name.
  const std::string pattern = formatted("{}/{}ay=*-*-*/[!._]*.parquet",
                                        literal_pattern(store.text()), store.is_s3() ? "[d]" : "d");
  // With hive_partitioning, a folder such as host=x above the store would replace that column.
  const std::string files = formatted(
      R"({} AS NOT MATERIALIZED (
  SELECT *, CAST(regexp_extract(filename, 'day=([^/]*)/[^/]*$', 1) AS DATE) AS day
  FROM read_parquet({},
    filename = true, hive_partitioning = false)
), )",
      kFilesTable, sql_text(pattern));
  return formatted("{}{}CREATE OR REPLACE VIEW profiles AS\n{}",
                   store.is_s3() ? duckdb_s3_sql(s3) : "", kViewComment,
                   view_query(kDuckDbWords, kFilesTable, files));
}

std::string trino_view_sql(const StoreAddress& store, const TrinoSchema& schema) {
  const std::string table = schema.qualified(kFilesTable);
  return formatted(
      R"(-- The catalog must use the hive connector. {}
CREATE SCHEMA IF NOT EXISTS "{}"."{}";
CREATE TABLE {} (
{}
) WITH (format = 'PARQUET', partitioned_by = ARRAY['day'],
  external_location = {});
-- Trino sees a new day only after this call. Each query by reperf makes it, but yours do not.
{};
{}CREATE OR REPLACE VIEW {} AS
{})",
      store.is_s3() ? "Its properties give the endpoint and the\n-- credentials for S3."
                    : "Every node must see the directory.",
      schema.catalog, schema.name, table, column_definitions(kTrinoWords),
      sql_text(trino_location(store), Dialect::trino), schema.sync_sql(), kViewComment,
      schema.qualified("profiles"), view_query(kTrinoWords, table));
}

std::string spark_view_sql(const StoreAddress& store) {
  const std::string location =
      store.is_s3() ? formatted("s3a://{}/{}", store.bucket, store.path) : "file:" + store.text();
  return formatted(
      R"({}-- Spark lists the files once. For later ones, run REFRESH TABLE {}.
CREATE OR REPLACE TEMPORARY VIEW {} (
{}
) USING parquet OPTIONS (pathGlobFilter '*.parquet',
  path {});
{}CREATE OR REPLACE TEMPORARY VIEW profiles AS
{})",
      store.is_s3() ? "-- Spark needs hadoop-aws, and takes the endpoint and the credentials from\n"
                      "-- its settings spark.hadoop.fs.s3a.*.\n"
                    : "",
      kFilesTable, kFilesTable, column_definitions(kSparkWords),
      sql_text(hadoop_pattern(location), Dialect::spark), kViewComment,
      view_query(kSparkWords, kFilesTable));
}

}  // namespace reperf
