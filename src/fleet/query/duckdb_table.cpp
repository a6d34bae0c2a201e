#include "fleet/query/duckdb_table.h"

#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"
#include "fleet/sql/duckdb.h"
#include "fleet/store/layout.h"
#include "fleet/store/parquet_writer.h"

namespace reperf {
namespace {

/// Beyond this, and a share for each thread, DuckDB sums on disk.
constexpr u64 kQueryMemory = 768 * kMiB;
constexpr u64 kQueryMemoryPerThread = 256 * kMiB;

class DuckDbTable final : public StoreTable {
 public:
  DuckDbTable(StoreAddress address, unsigned threads)
      : address_(std::move(address)),
        database_({threads, kQueryMemory + threads * kQueryMemoryPerThread}) {
    if (address_.is_s3()) database_.allow_s3(S3Settings::current());
    database_.run("SET preserve_insertion_order = false");
    // Our statements put a join's smaller side on the right, and DuckDB's guesses can hash all the
    // texts of a day instead. Packing the keys of a sum costs more than it saves.
    database_.run(
        "SET disabled_optimizers = 'join_order,build_side_probe_side,compressed_materialization'");
    // Less than a few chunks of texts would let only one thread work at a time.
    database_.run("SET streaming_buffer_size = '32MB'");
  }

  SqlEngine& engine() override { return database_; }

  std::vector<std::string> list(const DayRange& days) override {
    const StoreListing listing = list_store(database_, address_, days);
    const std::string root = address_.text() + '/';
    std::vector<std::string> files;
    for (const auto* names : {&listing.files, &listing.foreign}) {
      for (const std::string& name : *names) files.push_back(root + name);
    }
    return files;
  }

  std::string rows_of(std::span<const std::string> files) override {
    return formatted(
        "(SELECT *, filename AS file FROM read_parquet({}, hive_partitioning = false))",
        file_list(files));
  }

  /// DuckDB would cast each file's columns to those of the first.
  void check_columns(std::span<const std::string> files) override {
    std::vector<std::string> columns;
    columns.reserve(kStoreColumns.size());
    for (const StoreColumn& column : kStoreColumns)
      columns.push_back(formatted("'{} {}'", column.name, duckdb_type(column.type)));
    database_.run(formatted("SELECT 1::BIGINT FROM parquet_schema({0}) GROUP BY file_name "
                            "HAVING count(type) <> {1} OR "
                            "count(DISTINCT name) FILTER (name || ' ' || replace(duckdb_type, "
                            "'VARCHAR', 'TEXT') IN ({2})) <> {1}",
                            file_list(files), columns.size(), join(columns, ", ")),
                  [](auto) { throw Error("it does not have a store's columns and types"); });
  }

  [[nodiscard]] bool may_blame_file(const Error& error) const override {
    const std::string_view words = error.what();
    if (address_.is_s3() && (words.starts_with("IO Error") || words.starts_with("HTTP")))
      return false;
    // Only a damaged length asks for gigabytes at once.
    if (words.starts_with("Out of Memory")) return words.find(" GiB (") != std::string_view::npos;
    return error.fix().empty() && !words.starts_with("FATAL") &&
           !words.ends_with(errno_text(EMFILE));
  }

 private:
  [[nodiscard]] std::string file_list(std::span<const std::string> files) const {
    const size_t root = address_.text().size() + 1;
    std::vector<std::string> names;
    names.reserve(files.size());
    for (const std::string& file : files) names.push_back(file.substr(root));
    return sql_file_list(address_, names);
  }

  StoreAddress address_;
  DuckDb database_;
};

}  // namespace

std::unique_ptr<StoreTable> make_duckdb_table(const StoreAddress& address, unsigned threads) {
  return std::make_unique<DuckDbTable>(address, threads > 0 ? threads : available_cpus());
}

}  // namespace reperf
