#include "cli/shared/kvm_context.h"

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

Option guest_file_option(std::string_view name, std::string_view help,
                         std::vector<GuestFile>& files) {
  return valued(name, "[VM=]FILE", help,
                [&files](std::string_view text) { files.push_back(GuestFile::parse(text)); });
}

}  // namespace

OptionTable guest_file_options(GuestOptions& files) {
  return {
      guest_file_option("guestkallsyms",
                        "A copy of a guest's /proc/kallsyms; VM is its name or pid",
                        files.kallsyms),
      guest_file_option("guestmodules", "A copy of a guest's /proc/modules", files.modules),
      guest_file_option("guestvmlinux", "A guest's kernel image, with symbols", files.vmlinux),
      guest_file_option("guestram", "A dump of a guest's RAM, to find its kernel's symbols in",
                        files.ram),
      valued("guestbinary", "[VM=]FILE",
             "A guest's program; FILE@ADDRESS says where a PIE was loaded",
             [&files](std::string_view text) {
               files.programs.push_back(GuestFile::parse_with_base(text));
             }),
      text_option("guestmount", "DIRECTORY", "Holds each guest's root, named by its monitor's pid",
                  files.mount),
  };
}

void refuse_unrecorded_guest_files(const GuestOptions& files) {
  std::vector<GuestFile> unrecorded = files.files();
  std::erase_if(unrecorded, [](const GuestFile& file) { return file.vm.empty(); });
  for (const auto* kind : {&files.ram, &files.programs})
    unrecorded.insert(unrecorded.end(), kind->begin(), kind->end());
  if (unrecorded.empty()) return;
  throw Error(formatted("a recording would not keep '{}'", printable(unrecorded.front().path)),
              "Name it when you report, or record with --read-guest-memory.");
}

}  // namespace reperf
