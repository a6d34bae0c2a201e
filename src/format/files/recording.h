#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "format/files/features/attachments.h"
#include "format/files/features/raw_features.h"
#include "format/files/file_header.h"
#include "format/files/sources/record_source.h"

namespace reperf {

constexpr u64 kMaxSectionSize = 256 * kMiB;

/// What a recording lacks. None of it keeps the rest from being used.
struct Damage {
  /// Its recorder has not finished it, or never will.
  bool unfinished = false;
  /// Bytes of records that the header promises and the file does not hold.
  u64 missing_bytes = 0;
  /// Features that the header lists, and that are not there or cannot be read.
  std::vector<Feature> lost_features;

  /// It was finished, and has lost a part since.
  [[nodiscard]] bool is_cut() const {
    return !unfinished && (missing_bytes > 0 || !lost_features.empty());
  }
};

/// An open recording: its description, and the source of its records.
struct Recording {
  /// The path as the user gave it.
  std::string name;
  FileHeader header;
  EventList events;
  Features features;
  RawFeatures raw_features;
  /// Null if it has none.
  std::shared_ptr<const Attachments> attachments;
  /// When the file was last written.
  timespec modified{};
  std::unique_ptr<RecordSource> source;
  /// The types of the records that were taken from the source to describe a piped recording.
  std::vector<RecordType> opening_records;
  u64 unknown_features = 0;
  Damage damage;
  /// False if a task that a FORK announces is never heard of again, not even by an EXIT, as under
  /// --no-inherit. Only a running capture knows this.
  bool observes_new_tasks = true;

  /// Takes in a feature's section, or notes that it cannot be read.
  void add_feature(Feature feature, Bytes section);
};

/// Consecutive events of a recording.
struct EventSpan {
  EventIndex first{};
  u32 count = 1;
  /// Set if they were opened as a group.
  std::optional<std::string> group_name;
};

/// All events, as their groups; an event outside any is a span of its own.
std::vector<EventSpan> event_groups(const Recording& recording);

/// Whether to read a file that belongs to neither this user nor root.
enum class ForeignOwner : u8 { refuse, accept };

/// Opens a file, a directory, a FIFO, or standard input for "-".
Recording open_recording(const std::string& path, ForeignOwner foreign_owner);

/// A copy of all that is on standard input, in an unnamed file that can be read again and again.
UniqueFd spool_standard_input();

/// Opens whatever the descriptor leads to, other than a directory.
Recording open_recording(UniqueFd fd, const std::string& name);

}  // namespace reperf
