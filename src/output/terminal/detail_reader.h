#pragma once

#include <functional>

#include "output/terminal/table_rows.h"

namespace reperf {

/// Reads what the table's profile lacks if it has no details. For a large recording those would
/// take several times its memory, so each view gets a small profile of its own, when it is opened.
class DetailReader {
 public:
  /// Makes a profile of the same recording.
  using Read = std::function<Profile(const ProfileOptions&)>;

  /// The rows must outlive it.
  DetailReader(const TableRows& rows, Read read) : rows_(rows), read_(std::move(read)) {}

  /// The samples of each thread.
  [[nodiscard]] Profile threads() const;
  /// One thread's stacks, with all details.
  [[nodiscard]] Profile of_thread(Tid tid) const;
  /// The samples of each instruction in the binary of a function from the table's profile.
  [[nodiscard]] Profile code_around(const Place& function) const;

 private:
  [[nodiscard]] ProfileOptions options_of_rows() const {
    return rows_.profile_options(rows_.options.rows.keys);
  }
  [[nodiscard]] ProfileOptions options_without_chains() const;

  const TableRows& rows_;
  Read read_;
};

}  // namespace reperf
