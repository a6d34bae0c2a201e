#pragma once

#include <string>
#include "format/records/event_list.h"

namespace reperf {

/// Appends a record. If it is a sample with a stack copy to unwind, that loses the room which the
/// stack did not fill, and all beyond `most_bytes`.
void append_trimmed(const Record& record, const EventList& events, u64 most_bytes,
                    std::string& out);

}  // namespace reperf
