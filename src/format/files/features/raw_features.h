#pragma once

#include <map>
#include <string>

#include "base/files/file.h"
#include "format/files/features/features.h"
#include "format/files/file_header.h"

namespace reperf {

/// A recording's header sections as they were written, known to us or not, for copying.
/// Those of a file are read only on request.
class RawFeatures {
 public:
  /// For a stream.
  void add(Feature feature, Bytes section);
  /// For a file. All must be in the same one.
  void add(Feature feature, int fd, Section place);

  /// Empty if it is missing, or too large to hold.
  [[nodiscard]] std::string read(Feature feature) const;
  /// Leaves out any that is too large to hold, or that the file no longer has.
  [[nodiscard]] std::map<Feature, std::string> read_all() const;

 private:
  UniqueFd file_;
  std::map<Feature, Section> places_;
  std::map<Feature, std::string> sections_;
};

/// The AUXTRACE section lists file offsets of records. Returns it for records that have moved
/// from `from` to `to`. Throws Malformed.
std::string move_auxtrace_index(Bytes section, ByteOrder order, FileOffset from, FileOffset to);

}  // namespace reperf
