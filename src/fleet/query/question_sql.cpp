#include "fleet/query/question_sql.h"

#include <map>

#include "base/strings/formatted.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"
#include "output/text/json.h"

namespace reperf {
namespace {

/// The inside of a JSON string. The quotes of a key cannot occur in it, so a search for a key
/// finds nothing else.
constexpr std::string_view kJsonTextPattern = R"((?:[^"\\]|\\.)*)";

/// No sum of counts below this overflows before a store has billions of rows that reach it.
constexpr i64 kMostInOneRow = i64{1} << 32;
/// Up to here, a further statement or join costs more than it saves.
constexpr u64 kFewSampleRows = 1'000'000;

bool is_row_label_name(std::string_view name) {
  return std::ranges::find(kRowLabels, name) != kRowLabels.end();
}

std::string label_as_json(const std::string& value) {
  const std::string quoted = json_string(printable(value));
  return quoted.substr(1, quoted.size() - 2);
}

std::string timestamp_literal(UtcTime time) {
  const auto millis = time - std::chrono::floor<std::chrono::seconds>(time);
  return formatted("TIMESTAMP '{}.{:03}'", utc_text(time, "%Y-%m-%d %H:%M:%S"), millis.count());
}

/// Parts of a SELECT list, each with a comma before every column.
struct KeyColumns {
  std::string values;
  std::string names;
};

KeyColumns key_columns(std::span<const Key* const> keys,
                       const std::function<std::string(const Key&)>& value_of) {
  KeyColumns columns;
  for (size_t at = 0; at < keys.size(); ++at) {
    columns.values += formatted(", {} AS key{}", value_of(*keys[at]), at);
    columns.names += formatted(", key{}", at);
  }
  return columns;
}

}  // namespace

bool is_column_label(std::string_view name) {
  return name == kHostKey.name || is_row_label_name(name);
}

std::string label_from_json(std::string_view json) {
  // Values are printable, so only quotes and backslashes are escaped.
  std::string value;
  for (size_t at = 0; at < json.size(); ++at) {
    if (json.substr(at).starts_with("\\\\") || json.substr(at).starts_with("\\\"")) ++at;
    value += json[at];
  }
  return value;
}

std::string QuestionSql::milliseconds() const {
  return dialect_ == Dialect::duckdb
             ? R"(epoch_ms("time"))"
             : R"(date_diff('millisecond', TIMESTAMP '1970-01-01 00:00:00.000', "time"))";
}

std::string QuestionSql::period() const {
  if (!question_.keys.has(kUtcTimeKey)) return "0";
  return formatted("({0} - {0} % {1})", milliseconds(),
                   std::max<u64>(1, question_.keys.time_quantum / kNanosPerMilli));
}

std::string QuestionSql::low_bits(std::string_view number, unsigned bits) const {
  const u64 mask = (u64{1} << bits) - 1;
  return dialect_ == Dialect::duckdb ? formatted("({} & {})", number, mask)
                                     : formatted("bitwise_and({}, {})", number, mask);
}

std::string QuestionSql::interval_checksum() const {
  return formatted("sample_rows * (1 + {})", low_bits("interval_id", 10));
}

std::string QuestionSql::sample_checksum() const {
  return formatted(
      "CASE WHEN samples BETWEEN 0 AND {0} AND weight >= 0 AND interval_id IS NOT NULL "
      "THEN 1 + {1} ELSE -{0} END",
      kMostInOneRow, low_bits("interval_id", 10));
}

std::string QuestionSql::label(std::string_view name) const {
  if (name == kHostKey.name) return "host";
  if (is_row_label_name(name)) return formatted("coalesce({}, '')", name);
  if (!is_label_name(name)) return "''";
  const std::string pattern = formatted("[{{,]\"{}\":\"({})\"", name, kJsonTextPattern);
  return formatted("coalesce(regexp_extract(labels, {}, 1), '')", sql_text(pattern, dialect_));
}

std::string QuestionSql::one_of(const std::vector<std::string>& texts) const {
  std::vector<std::string> literals;
  literals.reserve(texts.size());
  for (const std::string& text : texts) literals.push_back(sql_text(text, dialect_));
  return formatted("IN ({})", join(literals, ", "));
}

std::string QuestionSql::conditions(bool of_rows) const {
  std::map<std::pair<std::string_view, bool>, std::vector<std::string>> values;
  for (const auto& [key, value, is_negated] : question_.selection.where) {
    if (is_row_label_name(key) == of_rows)
      values[{key, is_negated}].push_back(is_column_label(key) ? value : label_as_json(value));
  }
  std::string sql = "TRUE";
  for (const auto& [key, texts] : values)
    sql += formatted(" AND {} {}{}", label(key.first), key.second ? "NOT " : "", one_of(texts));
  return sql;
}

std::string QuestionSql::in_time() const {
  const StoreSelection& selection = question_.selection;
  std::string sql = "TRUE";
  if (selection.since) sql += R"( AND "time" >= )" + timestamp_literal(*selection.since);
  if (selection.until) sql += R"( AND "time" < )" + timestamp_literal(*selection.until);
  return sql;
}

std::string QuestionSql::selected(std::string_view kind) const {
  return formatted("kind = '{}' AND {} AND {}", kind, in_time(), conditions(false));
}

std::string QuestionSql::wanted() const {
  std::string sql = conditions(true);
  if (!question_.events.empty()) sql += " AND event " + one_of(question_.events);
  return sql;
}

std::string QuestionSql::census(std::string_view rows) const {
  // A span goes on while each interval begins about where those before it end. The slack is well
  // below an interval's length, so that a single missing one is a gap.
  return formatted(
      R"(WITH intervals AS (
  SELECT file, version, interval_id, {ms} AS began, {period} AS bucket, host, labels, length_ms,
    lost, sample_rows, {in_time} AS in_time, {conditions} AS matches
  FROM {rows} r WHERE kind = 'interval'),
copies AS (
  SELECT *, row_number() OVER (PARTITION BY interval_id, began ORDER BY file DESC) = 1 AS counts
  FROM intervals WHERE in_time AND matches),
steps AS (
  SELECT host, bucket, began, length_ms, CASE WHEN began - greatest(50, least(2000, {half})) <=
    max(began + length_ms) OVER (PARTITION BY host, bucket ORDER BY began, length_ms
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) THEN 0 ELSE 1 END AS opens
  FROM copies WHERE counts),
spans AS (
  SELECT *, sum(opens) OVER (PARTITION BY host, bucket ORDER BY began, length_ms) AS span FROM steps)
SELECT CAST({file} AS BIGINT), file, CAST(max(version) AS BIGINT),
  count(*) - count(*) FILTER (WHERE version > 0 AND interval_id IS NOT NULL AND host IS NOT NULL
    AND began BETWEEN 0 AND {latest} AND length_ms BETWEEN 0 AND {most}
    AND lost BETWEEN 0 AND {most} AND sample_rows BETWEEN 0 AND {most}), NULL, NULL, NULL
FROM intervals GROUP BY file
UNION ALL SELECT {choice}, file, count(*), count(*) FILTER (WHERE counts),
  CAST(sum({checksum}) FILTER (WHERE counts) AS BIGINT),
  CAST(sum(sample_rows) FILTER (WHERE counts) AS BIGINT),
  CAST(sum(lost) FILTER (WHERE counts) AS BIGINT)
FROM copies GROUP BY file
UNION ALL SELECT {span}, host, min(began), max(began + length_ms), count(*), NULL, NULL
FROM spans GROUP BY host, bucket, span
UNION ALL SELECT {span}, host, NULL, NULL, NULL, NULL, NULL
FROM intervals WHERE matches AND NOT in_time GROUP BY host
UNION ALL SELECT DISTINCT {label_names}, regexp_replace(labels, {value}, ''{everywhere}),
  CAST(NULL AS BIGINT), CAST(NULL AS BIGINT), CAST(NULL AS BIGINT), CAST(NULL AS BIGINT),
  CAST(NULL AS BIGINT)
FROM (SELECT DISTINCT labels FROM intervals WHERE in_time) l)",
      fmt::arg("rows", rows), fmt::arg("ms", milliseconds()), fmt::arg("period", period()),
      fmt::arg("in_time", in_time()), fmt::arg("conditions", conditions(false)),
      fmt::arg("half", dialect_ == Dialect::duckdb ? "length_ms // 2" : "length_ms / 2"),
      fmt::arg("latest", INT64_MAX / kNanosPerMilli - kMostInOneRow),
      fmt::arg("most", kMostInOneRow), fmt::arg("checksum", interval_checksum()),
      fmt::arg("value", sql_text(formatted(R"(:"{}")", kJsonTextPattern), dialect_)),
      fmt::arg("everywhere", dialect_ == Dialect::duckdb ? ", 'g'" : ""),
      fmt::arg("file", raw(CensusRow::file)), fmt::arg("choice", raw(CensusRow::choice)),
      fmt::arg("span", raw(CensusRow::span)), fmt::arg("label_names", raw(CensusRow::label_names)));
}

std::string QuestionSql::key_value(const Key& key) const {
  return &key == &kUtcTimeKey ? period() : label(key.name);
}

/// Labels multiply the rows, so where only the innermost frames matter, it pays to look those up
/// before summing.
bool QuestionSql::sums_by_function() const {
  return sample_rows_ > kFewSampleRows && question_.needs_stacks() && !question_.call_chains &&
         !question_.keys.of_samples().empty();
}

std::string QuestionSql::innermost_texts() const {
  if (dialect_ == Dialect::duckdb)
    return "split_part(stack, ';', -1), split_part(binaries, ';', -1), right(kinds, 1)";
  return "element_at(split(stack, ';'), -1), element_at(split(binaries, ';'), -1), "
         "substr(kinds, -1)";
}

std::string QuestionSql::has_texts() const {
  return formatted("stack IS NOT NULL AND (kind = 'stack' OR {})", selected("sample"));
}

/// Gives each stack a `stand_in`: the first with the same innermost frame.
std::string QuestionSql::functions(std::string_view rows) const {
  return formatted(R"(LEFT JOIN (SELECT own_id, min(first_id) AS stand_in
    FROM (SELECT own_id, min(own_id) OVER (PARTITION BY name, module, letter) AS first_id
      FROM (SELECT DISTINCT stack_id, {} FROM {} r WHERE {}) i (own_id, name, module, letter)) j
    GROUP BY own_id) f ON stack_id = own_id)",
                   innermost_texts(), rows, has_texts());
}

std::string QuestionSql::estimate(std::string_view rows) const {
  // A cluster has the memory to find out by summing.
  if (dialect_ != Dialect::duckdb || sample_rows_ <= kMostRows || !question_.call_chains ||
      question_.keys.of_samples().empty())
    return {};
  std::string values;
  for (const Key* key : question_.keys.of_samples()) values += ", " + key_value(*key);
  return formatted(
      "SELECT 256 * count(DISTINCT digest) FROM (SELECT hash(hash(stack_id, event{})) AS digest "
      "FROM {} WHERE {} AND {}) WHERE digest & 255 = 0",
      values, rows, selected("sample"), wanted());
}

/// Views leave out what has no samples, so each reading of a VM's counter is one.
std::string QuestionSql::counted_samples() const {
  if (question_.events.empty()) return "samples";
  return formatted("CASE WHEN event LIKE '{}%' THEN 1 ELSE samples END", kVmCounterPrefix);
}

/// Both engines sum this in 128 bits.
std::string QuestionSql::wide_weight() const {
  return dialect_ == Dialect::duckdb ? "weight" : "CAST(weight AS DECIMAL(38, 0))";
}

std::string QuestionSql::weight_halves() const {
  if (dialect_ == Dialect::duckdb)
    return "CAST(weight >> 32 AS BIGINT), CAST(weight & 4294967295 AS BIGINT)";
  return "CAST((weight - weight % 4294967296) / 4294967296 AS BIGINT), "
         "CAST(weight % 4294967296 AS BIGINT)";
}

std::string QuestionSql::stack_of_row() const {
  return sums_by_function() ? "coalesce(stand_in, stack_id)" : "stack_id";
}

std::string QuestionSql::totals(std::string_view rows) const {
  if (sample_rows_ <= kFewSampleRows || !question_.needs_stacks()) return {};
  // Without its impossible rows, a file misses its checksum.
  return formatted(
      R"(SELECT CAST(checked AS BIGINT), CAST(0 AS BIGINT), is_wanted, CAST(samples AS BIGINT), {halves},
  event, weight_unit
FROM (SELECT event, weight_unit, CAST(CASE WHEN {wanted} THEN 1 ELSE 0 END AS BIGINT) AS is_wanted,
    count(*) + sum({bits}) AS checked, sum({samples}) AS samples, sum({weight}) AS weight
  FROM {rows} r
  WHERE {selected} AND samples BETWEEN 0 AND {most} AND weight >= 0 AND interval_id IS NOT NULL
  GROUP BY 1, 2, 3) t)",
      fmt::arg("halves", weight_halves()), fmt::arg("wanted", wanted()),
      fmt::arg("most", kMostInOneRow), fmt::arg("bits", low_bits("interval_id", 10)),
      fmt::arg("samples", counted_samples()), fmt::arg("weight", wide_weight()),
      fmt::arg("rows", rows), fmt::arg("selected", selected("sample")));
}

std::string QuestionSql::sums_of_event(std::string_view rows, std::string_view event,
                                       std::string_view weight_unit, bool has_others) const {
  const std::vector<const Key*> keys = question_.keys.of_samples();
  const auto [values, names] = key_columns(keys, [&](const Key& key) { return key_value(key); });
  const std::string name = sql_text(event, dialect_);
  const std::string unit = sql_text(weight_unit, dialect_);
  const std::string others =
      has_others ? formatted(" AND {} AND event = {} AND weight_unit = {}", wanted(), name, unit)
                 : "";
  return formatted(
      R"(WITH sums AS (
  SELECT stack_id{names}, sum(samples) AS samples, sum(weight) AS weight
  FROM (SELECT {stack} AS stack_id{values}, {samples} AS samples, {weight} AS weight
    FROM {rows} r {functions} WHERE {selected}{others}) s
  GROUP BY stack_id{names} LIMIT {limit})
SELECT CAST(0 AS BIGINT), stack_id, CAST(1 AS BIGINT), CAST(samples AS BIGINT), {halves},
  CAST({event} AS VARCHAR), CAST({unit} AS VARCHAR), CAST(NULL AS VARCHAR){names}
FROM sums{texts})",
      fmt::arg("names", names), fmt::arg("stack", stack_of_row()), fmt::arg("values", values),
      fmt::arg("samples", counted_samples()), fmt::arg("weight", wide_weight()),
      fmt::arg("rows", rows), fmt::arg("functions", sums_by_function() ? functions(rows) : ""),
      fmt::arg("selected", selected("sample")), fmt::arg("others", others), fmt::arg("event", name),
      fmt::arg("unit", unit), fmt::arg("limit", kMostRows + 1), fmt::arg("halves", weight_halves()),
      fmt::arg("texts", texts(rows, keys.size())));
}

std::string QuestionSql::sums(std::string_view rows, std::string_view rivals) const {
  const std::string is_wanted = wanted();
  const auto if_wanted = [&](std::string_view value) {
    return formatted("CASE WHEN {} THEN {} END", is_wanted, value);
  };
  const std::vector<const Key*> keys = question_.keys.of_samples();
  const auto [values, names] =
      key_columns(keys, [&](const Key& key) { return if_wanted(key_value(key)); });
  const std::string winners =
      rivals.empty()
          ? ""
          : formatted(R"(JOIN (SELECT interval_id AS id, "time" AS began, max(file) AS last_file
    FROM {} c WHERE {} GROUP BY 1, 2) w ON interval_id = id AND "time" = began AND file = last_file)",
                      rivals, selected("interval"));
  return formatted(
      R"(WITH sums AS (
  SELECT stack_id, is_wanted, event, weight_unit{names}, sum(checked) AS checked,
    sum(samples) AS samples, sum(weight) AS weight
  FROM (SELECT {stack} AS stack_id, CAST(CASE WHEN {wanted} THEN 1 ELSE 0 END AS BIGINT) AS is_wanted,
      event, weight_unit{values}, {checksum} AS checked, {samples} AS samples, {weight} AS weight
    FROM {rows} r {winners} {functions} WHERE {selected}) s
  GROUP BY stack_id, is_wanted, event, weight_unit{names} LIMIT {limit})
SELECT CAST(checked AS BIGINT), stack_id, is_wanted, CAST(samples AS BIGINT), {halves},
  event, weight_unit, CAST(NULL AS VARCHAR){names}
FROM sums{texts})",
      fmt::arg("rows", rows), fmt::arg("winners", winners),
      fmt::arg("functions", sums_by_function() ? functions(rows) : ""), fmt::arg("names", names),
      fmt::arg("values", values), fmt::arg("wanted", is_wanted),
      fmt::arg("selected", selected("sample")), fmt::arg("checksum", sample_checksum()),
      fmt::arg("stack", question_.needs_stacks() ? if_wanted(stack_of_row()) : "CAST(0 AS BIGINT)"),
      fmt::arg("samples", counted_samples()), fmt::arg("weight", wide_weight()),
      fmt::arg("halves", weight_halves()), fmt::arg("limit", kMostRows + 1),
      fmt::arg("texts", question_.needs_stacks() ? texts(rows, keys.size()) : ""));
}

/// The ids of the sums, each with its three texts at least once.
std::string QuestionSql::texts_of_sums(std::string_view rows) const {
  const bool is_few = sample_rows_ <= kFewSampleRows;
  const bool is_duckdb = dialect_ == Dialect::duckdb;
  const std::string columns =
      question_.call_chains || (is_duckdb && is_few) ? "stack, binaries, kinds" : innermost_texts();
  // A cluster should send as little as it can. From DuckDB, a few copies are cheaper to skip here.
  if (!is_duckdb || is_few) {
    return formatted(
        "SELECT {} stack_id, {} FROM {} r WHERE {} AND stack_id IN (SELECT stack_id FROM sums)",
        is_duckdb ? "" : "DISTINCT", columns, rows, has_texts());
  }
  // Each merged file has nearly all texts. Choosing one by the ids alone keeps none in memory.
  return formatted(R"(SELECT stack_id, {columns} FROM {rows} r
  SEMI JOIN (SELECT stack_id AS id, min(hash(file)) AS chosen FROM {rows} WHERE kind = 'stack' GROUP BY 1)
    ON stack_id = id AND hash(file) = chosen
  WHERE kind = 'stack' AND stack IS NOT NULL AND stack_id IN (SELECT stack_id FROM sums)
  UNION ALL SELECT stack_id, {columns} FROM {rows} r
  WHERE NOT starts_with(parse_filename(file), '{merged}') AND {selected} AND stack IS NOT NULL
    AND stack_id IN (SELECT stack_id FROM sums))",
                   fmt::arg("columns", columns), fmt::arg("rows", rows),
                   fmt::arg("merged", kMergedFilePrefix), fmt::arg("selected", selected("sample")));
}

std::string QuestionSql::texts(std::string_view rows, size_t keys) const {
  std::string nulls;
  for (size_t at = 0; at < keys; ++at) nulls += ", NULL";
  return formatted(R"(
UNION ALL SELECT NULL, stack_id, NULL, NULL, NULL, NULL, stack, binaries, kinds{}
FROM ({}) t (stack_id, stack, binaries, kinds))",
                   nulls, texts_of_sums(rows));
}

std::string QuestionSql::faults(std::string_view rows) const {
  return formatted(
      R"(SELECT file, CASE WHEN impossible > 0 THEN 'it has samples with impossible values'
  WHEN repeated > 0 THEN 'it has an interval twice'
  ELSE 'its samples are not those that its intervals count' END
FROM (SELECT file,
    count(*) FILTER (WHERE kind = 'sample' AND ({sample} < 0 OR stack_id IS NULL OR event IS NULL
      OR coalesce(weight_unit, '') NOT IN ('nanoseconds', 'count'))) AS impossible,
    count(*) FILTER (WHERE kind = 'interval')
      - count(DISTINCT interval_id) FILTER (WHERE kind = 'interval') AS repeated,
    sum(CASE WHEN kind = 'sample' THEN {sample} ELSE -{interval} END) AS surplus
  FROM {rows} r WHERE {samples} OR {intervals} GROUP BY file) f
WHERE impossible > 0 OR repeated > 0 OR surplus <> 0
UNION ALL SELECT DISTINCT file, 'it lacks the text of a stack'
FROM (SELECT file FROM {rows} r WHERE (kind = 'stack' OR {samples}) AND stack_id IS NOT NULL
  GROUP BY file, stack_id HAVING count(stack) = 0) m)",
      fmt::arg("rows", rows), fmt::arg("sample", sample_checksum()),
      fmt::arg("interval", interval_checksum()), fmt::arg("samples", selected("sample")),
      fmt::arg("intervals", selected("interval")));
}

std::string QuestionSql::extent(std::string_view rows) const {
  return formatted(
      "SELECT host, min({0}), max({0} + length_ms) FROM {1} r WHERE kind = 'interval' "
      "AND host IS NOT NULL GROUP BY host",
      milliseconds(), rows);
}

std::string QuestionSql::interval_ids(std::string_view rows) {
  return formatted("SELECT interval_id FROM {} r WHERE kind = 'interval'", rows);
}

std::string QuestionSql::newest_version(std::string_view rows) {
  return formatted("SELECT CAST(max(version) AS BIGINT) FROM {} r", rows);
}

}  // namespace reperf
