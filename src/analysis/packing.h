#pragma once

#include <set>
#include "analysis/session.h"
#include "format/recording_writer.h"

namespace reperf {

/// The binaries that any sample or any frame of its call chain lies in. This reads the session.
std::set<BinaryId> find_used_binaries(Session& session, bool with_chains);

/// The files that give those binaries their names, unwind rules and lines.
std::vector<Attachment> collect_symbol_files(const Session& session,
                                             const std::set<BinaryId>& binaries);

/// The jitdump files and perf-PID.maps of the session's processes.
std::vector<Attachment> collect_jit_files(const Session& session);

/// Adds the build ids that the features lack, from the binaries' files.
void add_missing_build_ids(Features& features, const Session& session,
                           const std::set<BinaryId>& binaries);

/// Writes a recording anew with these features, its own attachments and further ones.
void copy_recording(Recording& recording, Features features, std::vector<Attachment> further,
                    const std::string& path);

}  // namespace reperf
