#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <vector>

#include "format/file_header.h"
#include "format/record_source.h"

namespace reperf {

/// An open recording: its description, and the source of its records.
struct Recording {
  /// The path as the user gave it.
  std::string name;
  FileHeader header;
  EventList events;
  Features features;
  /// When the file was last written.
  timespec modified{};
  std::unique_ptr<RecordSource> source;
  /// What is missing from the file, if anything, as phrases for one warning.
  std::vector<std::string> damage;
};

/// Whether to read a file that belongs to neither this user nor root.
enum class ForeignOwner : u8 { refuse, accept };

Recording open_recording(const std::string& path, ForeignOwner foreign_owner);

}  // namespace reperf
