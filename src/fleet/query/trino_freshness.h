#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/query/store_table.h"
#include "fleet/sql/trino.h"
#include "fleet/store/view_sql.h"

namespace reperf {

/// Makes Trino see a store as it is now. It knows only the days that it was told of, and may cache
/// both those and their lists of files. All that fails silently, unless it is looked after here.
class TrinoFreshness {
 public:
  TrinoFreshness(Trino& trino, TrinoSchema schema) : trino_(trino), schema_(std::move(schema)) {}

  /// These go around a statement that lists the files of those days.
  void before_listing(const DayRange& days);
  void after_listing();

  /// A sentence for each reason why a list may have been out of date.
  [[nodiscard]] std::vector<std::string> doubts() const;

 private:
  /// False if this user may not, or if there is no cache.
  bool flush_caches();
  /// False if this user may not.
  bool sync_days();
  bool knows_all(const DayRange& days);
  /// How often the catalog has used an old list, if Trino tells.
  std::optional<u64> listing_cache_hits();

  Trino& trino_;
  TrinoSchema schema_;
  std::optional<bool> has_synced_;
  bool can_flush_listings_ = false;
  bool has_flushed_listings_ = false;
  std::optional<u64> earlier_hits_;
  bool may_lack_days_ = false;
  bool may_lack_files_ = false;
};

}  // namespace reperf
