#pragma once

#include <string>

#include "capture/run/run.h"
#include "capture/run/target.h"

namespace reperf {

// What the commands that run or watch a target say and return at their end.

/// For a run that saw little: a sentence that advises --tree, if that would have observed more.
/// Otherwise it is empty.
std::string advice_on_descendants(const Target& target);

/// The exit status for a run. If a signal stopped it, this ends the process by that signal, as
/// the shell and the tools that drive perf expect.
int conclude_run(const RunOutcome& outcome, const Target& target);

/// The same for a live view, which Ctrl-C ends in the ordinary way, with status 0.
int conclude_watch(const RunOutcome& outcome, const Target& target);

}  // namespace reperf
