#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "base/error.h"
#include "fleet/sql/duckdb.h"
#include "fleet/store/store_address.h"

namespace reperf {

/// Reads files of a store, any of which may be damaged, or deleted by another compaction.
class MergeSources {
 public:
  using Names = std::span<const std::string>;

  MergeSources(DuckDb& database, StoreAddress address, Notify bad_file)
      : database_(database), address_(std::move(address)), bad_file_(std::move(bad_file)) {}

  /// SQL for their rows, as FileAudit takes them.
  [[nodiscard]] std::string rows(Names names) const;
  /// SQL for their `file` and `bytes`.
  [[nodiscard]] std::string sizes(Names names) const;

  /// Has `read` take the files that it can, together or in parts. It must have no effect when it
  /// throws. Those that fail alone are left out from then on.
  void read_sound(Names names, const std::function<void(Names)>& read);
  /// Says so once, unless there is no `reason`.
  void leave_out(const std::string& name, std::string_view reason);
  [[nodiscard]] bool is_left_out(const std::string& name) const { return left_out_.contains(name); }

  /// Whether the failure says that a file is no longer there.
  static bool is_gone(const Error& failure);

 private:
  [[nodiscard]] std::string name_in(std::string_view path_column) const;
  void blame(const std::string& name, const Error& failure);

  DuckDb& database_;
  StoreAddress address_;
  Notify bad_file_;
  std::set<std::string> left_out_;
};

}  // namespace reperf
