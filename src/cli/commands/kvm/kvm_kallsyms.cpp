#include "base/strings/formatted.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "symbols/guests/kernel_search.h"

namespace reperf {
namespace {

int print_kallsyms_of_dump(const Invocation& call) {
  if (call.operands.size() != 1) {
    throw Error("kvm kallsyms needs one dump of a guest's RAM",
                "Write one with: virsh dump --memory-only VM FILE");
  }
  const std::vector<FoundKernel> kernels = find_kernels_in_dump(call.operands[0]);
  print(kernels.front().kallsyms);
  if (kernels.size() > 1) {
    print_note(
        formatted("That is the first of {} kernels in the dump, and may be of an earlier "
                  "boot or a nested guest. --guestram chooses the one that fits a recording.",
                  kernels.size()));
  }
  return 0;
}

}  // namespace

Command kvm_kallsyms_command() {
  return {.usage = "DUMP",
          .description =
              "Prints a guest's /proc/kallsyms, without its modules, from a dump of its RAM.",
          .operands = Operands::mixed,
          .run = print_kallsyms_of_dump};
}

}  // namespace reperf
