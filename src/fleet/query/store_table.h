#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/strings/text.h"
#include "fleet/sql/engine.h"
#include "fleet/store/store_listing.h"

namespace reperf {

/// An engine's way to the files of a store. A file's name is its whole path or URL.
class StoreTable {
 public:
  /// So many names fit in one statement of any engine.
  static constexpr size_t kFilesAtOnce = 2000;

  virtual ~StoreTable() = default;

  virtual SqlEngine& engine() = 0;
  /// The files of those days, damaged and foreign ones too, as they are now. The engine can read
  /// each of them afterwards.
  virtual std::vector<std::string> list(const DayRange& days) = 0;
  /// Whether a file of the last list must not even be opened.
  [[nodiscard]] virtual bool is_foreign(const std::string& file) const {
    return !is_named_like_ours(base_name(file));
  }
  /// A relation in parentheses that has the rows of one or more listed files: `kStoreColumns`, and
  /// the name in `file`. For more than kFilesAtOnce, it may also have files that are newer than the
  /// list. A file that has vanished may fail a statement, or have no rows.
  virtual std::string rows_of(std::span<const std::string> files) = 0;
  /// Throws if a file has other columns or types, and the engine would read it all the same.
  virtual void check_columns(std::span<const std::string> /*files*/) {}
  /// Whether a file may be the cause of a statement's failure, as opposed to the engine, the
  /// network or the credentials.
  [[nodiscard]] virtual bool may_blame_file(const Error& error) const = 0;
  /// A sentence for each reason why a list may lack files.
  [[nodiscard]] virtual std::vector<std::string> doubts() const { return {}; }
};

}  // namespace reperf
