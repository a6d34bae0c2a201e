#include "cli/shared/kvm_context.h"

namespace reperf {

OptionTable guest_file_options(GuestOptions& files) {
  return {
      text_option("guestkallsyms", "FILE", "A copy of the guests' /proc/kallsyms", files.kallsyms),
      text_option("guestmodules", "FILE", "A copy of the guests' /proc/modules", files.modules),
      text_option("guestvmlinux", "FILE", "The guests' kernel image, with symbols", files.vmlinux),
      text_option("guestmount", "DIRECTORY", "Holds each guest's root, named by its monitor's pid",
                  files.mount),
  };
}

}  // namespace reperf
