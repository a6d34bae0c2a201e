#pragma once

#include "format/files/recording.h"

namespace reperf {

/// Whether a record of this type says something that a file's header and features would.
bool is_metadata(RecordType type);

/// Takes such a record into the recording's description. `payload` is what follows it outside
/// its own size. Throws Malformed.
void absorb_metadata(const Record& record, Bytes payload, Recording& recording);

/// Consumes and returns the source's next bytes; fewer if it ends first.
std::string take_bytes(RecordSource& source, u64 size);

/// Consumes and returns the payload that is next in the source. Throws Malformed.
std::string take_payload(RecordSource& source, u64 size);

/// Names the tracepoint events that have no name yet from the formats in the recording.
void name_tracepoints(Recording& recording);

}  // namespace reperf
