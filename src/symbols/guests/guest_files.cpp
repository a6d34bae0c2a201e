#include "symbols/guests/guest_files.h"

#include <unistd.h>
#include "base/error.h"
#include "base/files/file.h"
#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

bool names_a_file(std::string_view path) { return ::access(std::string(path).c_str(), F_OK) == 0; }

std::optional<std::string> last_for_any_vm(const std::vector<GuestFile>& files) {
  std::optional<std::string> path;
  for (const GuestFile& file : files) {
    if (file.vm.empty()) path = file.path;
  }
  return path;
}

}  // namespace

GuestFile GuestFile::parse(std::string_view text) {
  constexpr size_t kNowhere = std::string_view::npos;
  size_t sign = text.find('=');
  if (sign == kNowhere || names_a_file(text)) return {.path = std::string(text)};
  // A VM's name may hold the sign too.
  size_t later = sign;
  while (later != kNowhere && !names_a_file(text.substr(later + 1)))
    later = text.find('=', later + 1);
  if (later != kNowhere) {
    sign = later;
  } else if (text.find('/') < sign) {
    return {.path = std::string(text)};
  }
  if (sign == 0 || sign + 1 == text.size()) {
    throw Error(formatted("'{}' is neither FILE nor VM=FILE", printable(text)),
                "VM is a guest's name, or the pid of its monitor.");
  }
  return {std::string(text.substr(0, sign)), std::string(text.substr(sign + 1))};
}

GuestFile GuestFile::parse_with_base(std::string_view text) {
  const size_t sign = text.rfind('@');
  if (sign == std::string_view::npos || names_a_file(parse(text).path)) return parse(text);
  std::string_view digits = text.substr(sign + 1);
  strip_start(digits, "0x");
  const auto base = parse_integer<u64>(digits, 16);
  if (!base) return parse(text);
  GuestFile file = parse(text.substr(0, sign));
  file.base = Address{*base};
  return file;
}

bool GuestFile::is_for(const VmIdentity& identity) const {
  return !vm.empty() && (vm == identity.name || parse_integer<i32>(vm) == raw(identity.pid));
}

std::vector<GuestFile> GuestOptions::files() const {
  std::vector<GuestFile> all;
  for (const auto* kind : {&kallsyms, &modules, &vmlinux, &ram, &programs})
    all.insert(all.end(), kind->begin(), kind->end());
  return all;
}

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

std::vector<GuestFiles> find_guest_files(const GuestOptions& options) {
  std::vector<GuestFiles> guests;
  if (options.mount) guests = find_mounted_guests(*options.mount);
  GuestFiles any{kDefaultGuest, last_for_any_vm(options.kallsyms),
                 last_for_any_vm(options.vmlinux)};
  if (const auto modules = last_for_any_vm(options.modules))
    any.modules = read_named_modules(*modules);
  guests.insert(guests.begin(), std::move(any));
  return guests;
}

std::vector<GuestFiles> find_mounted_guests(const std::string& mount) {
  std::vector<GuestFiles> guests;
  for (const std::string& name : list_directory(mount)) {
    const std::string root = formatted("{}/{}", mount, name);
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
  if (guests.empty()) {
    throw Error(formatted("'{}' holds no guest", printable(mount)),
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
