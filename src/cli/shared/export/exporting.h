#pragma once

#include "cli/shared/export/disclosure.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/input/input_options.h"
#include "output/page/html_page.h"

namespace reperf {

/// Calls `write` with a sink for the file, or for standard output if the path is "-". If that
/// throws, no file is left. `mode` is the one that `guard_output` gave.
void write_export(const std::string& path, mode_t mode,
                  const std::function<void(const Sink&)>& write);

/// The title, facts and warnings of a session that has been read. Without the arguments, the title
/// is the name of the recording, after that of `program` if there is one.
PageFrame frame_for(const Session& session, const Disclosure& disclosure,
                    std::string_view program = {});

/// Whether it is from `stat record`.
bool holds_counts(const Recording& recording);

/// Says why a session that has been read gave nothing to `verb`, and what would help.
Error no_samples_error(const Session& session, const SampleFilter& filter, std::string_view verb);

/// When a recording was made, in nanoseconds since 1970; at least roughly.
u64 recording_time(const Recording& recording);

}  // namespace reperf
