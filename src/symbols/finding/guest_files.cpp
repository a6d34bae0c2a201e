#include "symbols/finding/guest_files.h"

#include <unistd.h>
#include "base/error.h"
#include "base/file.h"
#include "base/formatted.h"
#include "base/text.h"
#include "base/text_file.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

std::vector<KernelModule> read_named_modules(const std::string& path) {
  const std::string fix = "In the guest, save the list with: sudo cat /proc/modules > modules";
  const std::string text = read_text_file(path, fix);
  std::vector<KernelModule> modules = parse_modules(text);
  std::erase_if(modules, [](const KernelModule& module) {
    return module.start == Address{} || module.size == 0;
  });
  // A guest without modules has an empty list.
  if (modules.empty() && !trim(text).empty()) {
    throw Error(formatted("no line of '{}' gives a module's size and an address other than zero",
                          printable(path)),
                fix);
  }
  return modules;
}

}  // namespace

std::vector<GuestFiles> find_guest_files(const GuestOptions& options) {
  std::vector<GuestFiles> guests{{kDefaultGuest, options.kallsyms, options.vmlinux}};
  if (options.modules) guests[0].modules = read_named_modules(*options.modules);
  if (!options.mount) return guests;
  for (const std::string& name : list_directory(*options.mount)) {
    const std::string root = formatted("{}/{}", *options.mount, name);
    const auto pid = parse_integer<i32>(name);
    if (pid.value_or(0) <= 0 || ::access((root + "/proc/kallsyms").c_str(), R_OK) != 0) continue;
    GuestFiles& guest =
        guests.emplace_back(GuestFiles{Pid{pid.value_or(0)}, root + "/proc/kallsyms"});
    if (const std::string modules = root + "/proc/modules"; ::access(modules.c_str(), R_OK) == 0)
      guest.modules =
          parse_modules(read_text_file(modules, "Copy the guest's /proc/modules again."));
    const std::string notes = read_file(root + "/sys/kernel/notes").value_or("");
    for (const ByteOrder order : {ByteOrder::native, kForeignOrder}) {
      if (guest.build_id.empty()) guest.build_id = BuildId::from_notes(notes, order);
    }
  }
  if (guests.size() == 1) {
    throw Error(formatted("'{}' holds no guest", printable(*options.mount)),
                "Mount or copy each guest's root there, named by its monitor's process id, so that "
                "PID/proc/kallsyms can be read.");
  }
  return guests;
}

std::string guest_kernel_name(Pid guest) {
  return guest == kDefaultGuest ? "[guest.kernel.kallsyms]"
                                : formatted("[guest.kernel.kallsyms.{}]", raw(guest));
}

}  // namespace reperf
