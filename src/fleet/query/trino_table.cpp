// Trino has no way to list files but to read them: its column "$path" names each row's file, and an
// error names the one that it could not open.

#include "fleet/query/trino_table.h"

#include <algorithm>
#include <set>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/query/trino_freshness.h"
#include "fleet/sql/trino.h"
#include "fleet/store/view_sql.h"

namespace reperf {
namespace {

/// Trino skips files by a condition on "$path" that has up to a hundred ranges
/// (hive.domain-compaction-threshold). Otherwise it opens all from the first to the last.
constexpr size_t kMostPathsForTrino = 90;

/// The same for all spellings of one location.
std::string plain_location(std::string_view location) {
  const std::string_view scheme = take_until(location, ':');
  const bool is_s3 = is_one_of(scheme, "s3 s3a s3n");
  return formatted("{}:{}", is_s3 ? "s3" : scheme, join(split(location, "/"), "/"));
}

/// From the text of SHOW CREATE TABLE; empty if the table has none.
std::string external_location_in(std::string_view definition) {
  constexpr std::string_view kStart = "external_location = '";
  const size_t start = definition.rfind(kStart);
  if (start == std::string_view::npos) return {};
  definition.remove_prefix(start + kStart.size());
  std::string location(take_until(definition, '\''));
  while (definition.starts_with('\'')) {
    definition.remove_prefix(1);
    location.append("'").append(take_until(definition, '\''));
  }
  while (location.ends_with('/')) location.pop_back();
  return location;
}

class TrinoTable final : public StoreTable {
 public:
  TrinoTable(StoreAddress address, const TrinoUrl& url, const HttpAccess& access)
      : address_(std::move(address)),
        schema_(url.path.empty() ? TrinoSchema{} : TrinoSchema::parse(url.path, '/')),
        trino_(url, access),
        freshness_(trino_, schema_),
        location_(find_location()) {
    if (plain_location(location_) != plain_location(trino_location(address_)))
      throw other_store(location_);
  }

  SqlEngine& engine() override { return trino_; }

  std::vector<std::string> list(const DayRange& days) override {
    std::string sql =
        formatted(R"(SELECT DISTINCT "$path" FROM {} WHERE TRUE)", schema_.qualified(kFilesTable));
    if (!days.first.empty()) sql += formatted(" AND day >= DATE '{}'", days.first);
    if (!days.last.empty()) sql += formatted(" AND day <= DATE '{}'", days.last);
    freshness_.before_listing(days);
    unreadable_.clear();
    while (!lists(sql)) {
      if (unreadable_.size() <= kMostPathsForTrino) continue;
      throw Error(formatted("Trino cannot open more than {} files, such as '{}'",
                            kMostPathsForTrino, printable(root() + *unreadable_.begin())),
                  "Ask again if files were being merged. Otherwise DuckDB names them all.");
    }
    freshness_.after_listing();
    std::vector<std::string> files;
    files.reserve(listed_.size());
    for (const std::string& name : listed_) files.push_back(root() + name);
    return files;
  }

  std::string rows_of(std::span<const std::string> files) override {
    Names wanted;
    std::set<std::string> days;
    for (const std::string& file : files) {
      const std::string& name = *wanted.insert(file.substr(root().size())).first;
      days.insert("DATE " + literal(day_of_file(name)));
    }
    if (wanted.size() == 1) tried_alone_.insert(*wanted.begin());
    // Conditions on this are not passed on to the search for files.
    const std::string name = formatted(R"(substr("$path", length({}) + 2))", literal(location_));
    return formatted("(SELECT *, {} || {} AS file FROM {} WHERE day IN ({}){})", literal(root()),
                     name, schema_.qualified(kFilesTable), join(days, ", "), only(wanted, name));
  }

  [[nodiscard]] bool may_blame_file(const Error& error) const override {
    const auto* failure = dynamic_cast<const TrinoError*>(&error);
    return failure != nullptr &&
           is_one_of(failure->name(),
                     "HIVE_BAD_DATA HIVE_CURSOR_ERROR HIVE_CANNOT_OPEN_SPLIT HIVE_FILE_NOT_FOUND "
                     "NOT_SUPPORTED NUMERIC_VALUE_OUT_OF_RANGE") &&
           !mentions_any(failure->words(),
                         {"Unable to execute HTTP request", "Status Code: 5", "Status Code: 403"});
  }

  [[nodiscard]] std::vector<std::string> doubts() const override { return freshness_.doubts(); }

 private:
  /// Below the store's address.
  using Names = std::set<std::string>;

  static std::string literal(std::string_view text) { return sql_text(text, Dialect::trino); }
  [[nodiscard]] std::string root() const { return address_.text() + '/'; }
  [[nodiscard]] std::string path_prefix() const { return location_ + '/'; }

  [[nodiscard]] std::string how_to_define() const {
    return formatted(
        "the SQL that 'reperf fleet schema --for trino --schema {}.{} --from {}' prints",
        schema_.catalog, schema_.name, printable(address_.text()));
  }

  [[nodiscard]] std::string table_name() const {
    return formatted("{}.{}.{}", schema_.catalog, schema_.name, kFilesTable);
  }

  [[nodiscard]] Error other_store(std::string_view location) const {
    return Error(
        formatted("Trino's table {} reads '{}', not '{}'", table_name(), printable(location),
                  printable(address_.text())),
        formatted("End the URL with the /CATALOG/SCHEMA of this store. To make one, run {}, "
                  "with another --schema.",
                  how_to_define()));
  }

  std::string find_location() {
    std::string location;
    try {
      trino_.run("SHOW CREATE TABLE " + schema_.qualified(kFilesTable),
                 [&](auto row) { location = external_location_in(row[0].text); });
    } catch (const TrinoError& error) {
      // Some clusters show this only to a table's owner. Each file's path is checked too.
      if (error.is_denial() && mentions_any(error.words(), {"show create table"}))
        return trino_location(address_);
      if (!is_one_of(error.name(), "TABLE_NOT_FOUND SCHEMA_NOT_FOUND CATALOG_NOT_FOUND")) throw;
      throw Error(
          "Trino has no table " + table_name(),
          formatted("Run {}, or end the URL with another /CATALOG/SCHEMA.", how_to_define()));
    }
    return location;
  }

  /// " AND `subject` IN (...)", or nothing without names.
  static std::string among(std::string_view subject, const Names& names,
                           const std::string& prefix = {}) {
    std::string list;
    for (const std::string& name : names)
      list += (list.empty() ? "" : ", ") + literal(prefix + name);
    return list.empty() ? "" : formatted(" AND {} IN ({})", subject, list);
  }

  /// The conditions that leave only these files. `name` gives a row's as an expression.
  [[nodiscard]] std::string only(const Names& wanted, const std::string& name) const {
    if (wanted.size() <= kMostPathsForTrino) return among(R"("$path")", wanted, path_prefix());
    Names others;
    std::set_difference(listed_.lower_bound(*wanted.begin()), listed_.upper_bound(*wanted.rbegin()),
                        wanted.begin(), wanted.end(), std::inserter(others, others.end()));
    // Trino reads the others too, unless told of them, and a bad one would fail the statement.
    Names skipped = others;
    if (skipped.size() > kMostPathsForTrino) {
      std::erase_if(skipped, [&](const std::string& other) {
        return !unreadable_.contains(other) && !tried_alone_.contains(other);
      });
    }
    const bool names_others = wanted.size() > kFilesAtOnce && others.size() < wanted.size();
    return formatted(
        R"( AND "$path" BETWEEN {} AND {}{}{})", literal(path_prefix() + *wanted.begin()),
        literal(path_prefix() + *wanted.rbegin()), among(R"("$path" NOT)", skipped, path_prefix()),
        names_others ? among(name + " NOT", others) : among(name, wanted));
  }

  /// The file that Trino's words are about; empty if none.
  [[nodiscard]] std::string file_named_in(std::string_view words) const {
    const size_t start = words.find(path_prefix());
    if (start == std::string_view::npos) return {};
    words.remove_prefix(start + path_prefix().size());
    if (words.ends_with(']')) words.remove_suffix(1);
    return std::string(
        words.substr(0, std::min(words.find(" (offset="), words.find(" is not a valid Parquet"))));
  }

  /// False if one more file has proved unreadable.
  bool lists(const std::string& sql) {
    listed_ = unreadable_;
    const std::string prefix = path_prefix();
    try {
      trino_.run(sql + among(R"("$path" NOT)", unreadable_, prefix), [&](auto row) {
        const std::string_view path = row[0].text;
        if (!path.starts_with(prefix + "day=")) throw other_store(path);
        listed_.emplace(path.substr(prefix.size()));
      });
      return true;
    } catch (const TrinoError& error) {
      const std::string name = file_named_in(error.words());
      if (!may_blame_file(error) || !name.starts_with("day=") || !unreadable_.insert(name).second)
        throw;
      return false;
    }
  }

  StoreAddress address_;
  TrinoSchema schema_;
  Trino trino_;
  TrinoFreshness freshness_;
  /// The store's address as Trino spells it.
  std::string location_;
  /// By the last list.
  Names listed_;
  Names unreadable_;
  /// The files that a statement has read alone. Every file that is left out as bad is among them.
  Names tried_alone_;
};

}  // namespace

std::unique_ptr<StoreTable> make_trino_table(const StoreAddress& address, std::string_view url,
                                             const HttpAccess& access) {
  return std::make_unique<TrinoTable>(address, TrinoUrl::parse(url), access);
}

}  // namespace reperf
