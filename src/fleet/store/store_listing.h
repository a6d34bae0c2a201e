#pragma once

#include <string>
#include <vector>

#include "fleet/store/store_address.h"

namespace reperf {

/// Days as YYYY-MM-DD, with both ends. An empty end is open.
struct DayRange {
  std::string first;
  std::string last;
};

/// Names below a store's address, as "day=2026-01-31/x.parquet", in order. Those that start with
/// '.' or '_' are hidden, as they are from Trino and Spark.
struct StoreListing {
  /// Those named like ours. They hold every interval that was there when the listing began, even
  /// during a compaction, but any of them may be gone by now.
  std::vector<std::string> files;
  /// All else in the days' folders. These may hold any bytes.
  std::vector<std::string> foreign;
  /// What lies beside the days' folders, and so is never read.
  std::vector<std::string> strays;
  /// Later names may be missing, since the limit was reached.
  bool is_cut_short = false;

  /// A sentence that names the strays; empty if there are none.
  [[nodiscard]] std::string describe_strays() const;
};

/// Throws if the store cannot be listed. `limit` is for agents' files.
StoreListing list_store(const StoreAddress& address, const DayRange& days = {},
                        size_t limit = ~size_t{0});

/// The YYYY-MM-DD of a listed name.
std::string_view day_of_file(std::string_view name);
/// `file` is without its folder.
bool is_named_like_ours(std::string_view file);
bool is_merged_file(std::string_view name);

}  // namespace reperf
