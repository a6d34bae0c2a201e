#pragma once

#include "analysis/session.h"
#include "output/text_buffer.h"

namespace reperf {

/// What -D shows: the bytes and the meaning of every record, in the order of the file.
void write_dump(const Sink& sink, Session& session);

}  // namespace reperf
