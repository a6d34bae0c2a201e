#include "kernel/machine/running_kernel.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

BuildId build_id_in_notes_file(const std::string& path) {
  return BuildId::from_notes(read_file(path).value_or(""), ByteOrder::native);
}

}  // namespace

SystemNames system_names() {
  utsname names{};
  ::uname(&names);
  return {names.nodename, names.release, names.machine};
}

BuildId running_kernel_build_id() { return build_id_in_notes_file("/sys/kernel/notes"); }

KernelAnchor running_kernel_anchor() {
  const UniqueFd kallsyms = open_regular_file("/proc/kallsyms");
  std::optional<KernelAnchor> fallback;
  std::string pending;
  std::array<char, 1024> chunk{};
  // _text, if there is one, stands within a few lines of _stext.
  while (kallsyms && !fallback) {
    const ssize_t got = ::read(kallsyms.get(), chunk.data(), chunk.size());
    if (got <= 0) break;
    pending.append(chunk.data(), got);
    const size_t whole_lines = pending.rfind('\n') + 1;
    for (std::string_view line : split(std::string_view(pending).substr(0, whole_lines), "\n")) {
      const Address address{parse_integer<u64>(take_word(line), 16).value_or(0)};
      take_word(line);
      const std::string_view name = take_word(line);
      if (name == "_text") return {"_text", address};
      if (name == "_stext") fallback = {"_stext", address};
    }
    pending.erase(0, whole_lines);
  }
  return fallback.value_or(KernelAnchor{});
}

std::vector<KernelModule> parse_modules(std::string_view list) {
  std::vector<KernelModule> modules;
  for (const std::string_view line : split(without_byte_order_mark(list), "\r\n")) {
    const auto fields = split(line, " \t");
    if (fields.size() < 6) continue;
    modules.push_back({std::string(fields[0]),
                       Address{parse_number(lower_case(fields[5])).value_or(0)},
                       parse_number(fields[1]).value_or(0)});
  }
  return modules;
}

std::vector<KernelModule> running_modules() {
  std::vector<KernelModule> modules = parse_modules(read_file("/proc/modules").value_or(""));
  for (KernelModule& module : modules)
    module.build_id =
        build_id_in_notes_file(formatted("/sys/module/{}/notes/.note.gnu.build-id", module.name));
  return modules;
}

std::optional<i64> kernel_setting(std::string_view name, std::string_view area) {
  return parse_integer<i64>(read_line(formatted("/proc/sys/{}/{}", area, name)));
}

Bytes own_vdso() {
  const auto* header = std::bit_cast<const ElfW(Ehdr)*>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  // The linker puts the section headers last.
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + size_t{header->e_shnum} * header->e_shentsize};
}

}  // namespace reperf
