#pragma once

#include "format/files/writers/recording_writer.h"
#include "reading/editing/record_edit.h"

namespace reperf {

// A recording whose stack copies are replaced by the call chains that they give. It reads the same,
// also in perf, and holds none of the programs' memory.

/// The events of such a copy. Each keeps its `sample_stack_user`, which `has_unwound_chains` finds.
EventList without_stack_copies(const EventList& events);

/// Reads the session, and writes its records for those events, uncompressed and with the edits.
/// An event that still has its copies in `events` is not unwound.
void write_unwound_records(Session& session, const EventList& events, RecordingWriter& writer,
                           const RecordEdits& edits = {});

}  // namespace reperf
