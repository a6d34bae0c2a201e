#include "fleet/query/trino_freshness.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// From this version on, flush_metadata_cache also forgets the lists of files.
constexpr int kFirstTrinoToFlushListings = 458;
/// Of two users who add a day at once, one fails.
constexpr int kDaySyncTries = 3;

}  // namespace

bool TrinoFreshness::flush_caches() {
  try {
    trino_.run(formatted(
        R"(CALL "{}".system.flush_metadata_cache(schema_name => '{}', table_name => '{}'))",
        schema_.catalog, schema_.name, kFilesTable));
    return true;
  } catch (const TrinoError&) {
    return false;
  }
}

bool TrinoFreshness::sync_days() {
  for (int tries = 1;; ++tries) {
    try {
      trino_.run(schema_.sync_sql());
      return true;
    } catch (const TrinoError& error) {
      if (error.is_denial()) return false;
      if (tries == kDaySyncTries) throw;
    }
    flush_caches();
  }
}

bool TrinoFreshness::knows_all(const DayRange& days) {
  if (days.first.empty()) return false;
  const std::string last =
      days.last.empty() ? "current_date" : formatted("least(DATE '{}', current_date)", days.last);
  bool knows = false;
  trino_.run(
      formatted("SELECT date_diff('day', DATE '{0}', {1}) + 1 - count(*) FROM {2} "
                "WHERE day BETWEEN DATE '{0}' AND {1}",
                days.first, last, schema_.qualified(formatted("{}$partitions", kFilesTable))),
      [&](std::span<const SqlValue> row) { knows = row[0].number <= 0; });
  return knows;
}

std::optional<u64> TrinoFreshness::listing_cache_hits() {
  return trino_.counter("trino.plugin.hive.fs:type=CachingDirectoryLister,name=" + schema_.catalog,
                        "HitCount");
}

void TrinoFreshness::before_listing(const DayRange& days) {
  const bool is_first = !has_synced_.has_value();
  if (is_first) {
    trino_.run("SELECT version()", [&](std::span<const SqlValue> row) {
      const std::string_view text = row[0].text;
      can_flush_listings_ =
          parse_integer<int>(text.substr(0, text.find_first_not_of("0123456789"))) >=
          kFirstTrinoToFlushListings;
    });
  }
  has_flushed_listings_ =
      (is_first || can_flush_listings_) && flush_caches() && can_flush_listings_;
  if (is_first) has_synced_ = sync_days();
  if (has_synced_ == false && !may_lack_days_) may_lack_days_ = !knows_all(days);
  if (!has_flushed_listings_) earlier_hits_ = listing_cache_hits();
}

void TrinoFreshness::after_listing() {
  if (!has_flushed_listings_ && (!earlier_hits_ || listing_cache_hits() != earlier_hits_))
    may_lack_files_ = true;
}

std::vector<std::string> TrinoFreshness::doubts() const {
  std::vector<std::string> sentences;
  if (may_lack_days_) {
    sentences.push_back(
        formatted("Whole days may be missing, since this user may not have Trino look for new "
                  "ones. Allow this call, or have it made soon after each midnight in UTC: {}",
                  schema_.sync_sql()));
  }
  if (may_lack_files_) {
    sentences.push_back(formatted(
        "The newest files may be missing, since {}. Leave {} out of the catalog's "
        "hive.file-status-cache-tables{}, or allow flush_metadata_cache in Trino {} or later.",
        earlier_hits_ ? "Trino has used a cached list of files"
                      : "Trino does not tell this user whether it caches lists of files",
        kFilesTable, earlier_hits_ ? "" : " and let the user read system information",
        kFirstTrinoToFlushListings));
  }
  return sentences;
}

}  // namespace reperf
