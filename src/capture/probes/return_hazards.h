#pragma once

#include "capture/probes/function_search.h"

namespace reperf {

/// Throws if a return probe at these entry points could harm the program.
///
/// The kernel makes such a probe by replacing the return address on the stack. An exception's
/// unwinder then finds no caller and aborts; so does Go's runtime when it moves a stack; and after
/// a switch of stacks the kernel restores the wrong address. So this follows all that the function
/// may call, and refuses unless none of it can do those things.
void require_safe_return_probe(ProbedBinaries& binaries, const ProbedBinary& binary,
                               const NamedFunction& function);

}  // namespace reperf
