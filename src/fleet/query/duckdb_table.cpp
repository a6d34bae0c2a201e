#include "fleet/query/duckdb_table.h"

#include <set>

#include "base/strings/formatted.h"
#include "base/threads/parallel.h"
#include "fleet/sql/duckdb.h"
#include "fleet/store/file_reading.h"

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
    if (address_.is_s3()) {
      database_.allow_s3(S3Settings::current());
    } else {
      // It would keep 15 KB for each file, of what the kernel caches anyway.
      database_.run("SET enable_external_file_cache = false");
    }
    database_.run("SET preserve_insertion_order = false");
    // Our statements put a join's smaller side on the right, and DuckDB's guesses can hash all the
    // texts of a day instead. Packing the keys of a sum costs more than it saves.
    database_.run(
        "SET disabled_optimizers = 'join_order,build_side_probe_side,compressed_materialization'");
    // While this is full, the other threads wait until ours has ended a task and takes rows.
    database_.run("SET streaming_buffer_size = '384MB'");
  }

  SqlEngine& engine() override { return database_; }

  std::vector<std::string> list(const DayRange& days) override {
    const StoreListing listing = list_store(address_, days);
    strays_ = listing.describe_strays();
    const std::string root = address_.text() + '/';
    foreign_.clear();
    for (const std::string& name : listing.foreign) foreign_.insert(root + name);
    std::vector<std::string> files(foreign_.begin(), foreign_.end());
    for (const std::string& name : listing.files) files.push_back(root + name);
    return files;
  }

  [[nodiscard]] bool is_foreign(const std::string& file) const override {
    return foreign_.contains(file);
  }

  std::string rows_of(std::span<const std::string> files) override {
    return formatted(
        "(SELECT *, filename AS file FROM read_parquet({}, hive_partitioning = false))",
        sql_file_list(address_, names_of(files)));
  }

  void check_columns(std::span<const std::string> files) override {
    check_store_columns(database_, address_, names_of(files));
  }

  [[nodiscard]] bool may_blame_file(const Error& error) const override {
    return may_blame_store_file(address_, error);
  }

  [[nodiscard]] std::vector<std::string> doubts() const override {
    return strays_.empty() ? std::vector<std::string>() : std::vector{strays_};
  }

 private:
  /// Below the store's address.
  [[nodiscard]] std::vector<std::string> names_of(std::span<const std::string> files) const {
    const size_t root = address_.text().size() + 1;
    std::vector<std::string> names;
    names.reserve(files.size());
    for (const std::string& file : files) names.push_back(file.substr(root));
    return names;
  }

  StoreAddress address_;
  DuckDb database_;
  std::set<std::string> foreign_;
  std::string strays_;
};

}  // namespace

std::unique_ptr<StoreTable> make_duckdb_table(const StoreAddress& address, unsigned threads) {
  return std::make_unique<DuckDbTable>(address, threads > 0 ? threads : available_cpus());
}

}  // namespace reperf
