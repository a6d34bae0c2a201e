#pragma once

#include "base/strings/text_buffer.h"
#include "reading/session/session.h"

namespace reperf {

/// What -D shows: the bytes and the meaning of every record, in the order of the file.
void write_dump(const Sink& sink, Session& session);

}  // namespace reperf
