#pragma once

#include "cli/syntax/options.h"

namespace reperf {

/// What a file that is made to be passed on may hold besides names and counts.
struct Disclosure {
  bool arguments = false;
  /// Lines of source files, and the running kernel's code.
  bool source = false;
  bool stack_copies = false;

  Option arguments_option() {
    return flag("with-arguments", "Include the recorded command line", arguments);
  }
  Option source_option() {
    return flag("with-source", "Include source lines and the running kernel's code in the page",
                source);
  }
  Option stack_copies_option() {
    return flag("with-stack-copies", "Keep the copies of stacks, which hold programs' memory",
                stack_copies);
  }
};

}  // namespace reperf
