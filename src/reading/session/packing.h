#pragma once

#include <set>
#include "format/files/writers/recording_writer.h"
#include "reading/session/session.h"

namespace reperf {

/// The files that give those binaries their names, unwind rules and lines.
std::vector<Attachment> collect_symbol_files(const Session& session,
                                             const std::set<BinaryId>& binaries);

/// The jitdump files and perf-PID.maps of the session's processes.
std::vector<Attachment> collect_jit_files(const Session& session);

/// Adds the build ids that the features lack, from the binaries' files.
void add_missing_build_ids(Features& features, const Session& session,
                           const std::set<BinaryId>& binaries);

/// What a copy does not take over as it is.
struct CopyChanges {
  /// Of the command line, only the recorder's name stays, and processes lose theirs.
  bool drops_arguments = false;
  std::vector<Feature> dropped_features;
  /// If set, the copy has these events, and `write_records` gives its records, uncompressed.
  const EventList* events = nullptr;
  std::function<void(RecordingWriter&)> write_records;
};

/// Copies a recording with all its header sections, its own attachments and further ones. Of
/// `features`, the build ids are used, and whatever the header lacks. Returns the sections that
/// the output has no place for, which only a pipe lacks.
std::vector<Feature> copy_recording(Recording& recording, Features features,
                                    std::vector<Attachment> further, const std::string& path,
                                    const CopyChanges& changes = {});

}  // namespace reperf
