#include "format/records/samples/register_names.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

void add_numbered(std::vector<std::string>& names, std::string_view prefix, int first, int last) {
  for (int number = first; number <= last; ++number)
    names.push_back(formatted("{}{}", prefix, number));
}

void add_listed(std::vector<std::string>& names, std::string_view list) {
  for (const std::string_view name : split(list, " ")) names.emplace_back(name);
}

}  // namespace

std::vector<std::string> register_names(std::string_view arch) {
  std::vector<std::string> names;
  if (arch.starts_with("x86") || (arch.starts_with('i') && arch.ends_with("86"))) {
    add_listed(names, "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS");
    add_numbered(names, "R", 8, 15);
    names.resize(32, "unknown");
    for (int half = 0; half < 32; ++half) names.push_back(formatted("XMM{}", half / 2));
  } else if (is_one_of(arch, "aarch64 arm64")) {
    add_numbered(names, "x", 0, 29);
    add_listed(names, "lr sp pc");
  } else if (arch.starts_with("arm")) {
    add_numbered(names, "r", 0, 10);
    add_listed(names, "fp ip sp lr pc");
  } else if (arch.starts_with("s390")) {
    add_numbered(names, "R", 0, 15);
    add_numbered(names, "FP", 0, 15);
    add_listed(names, "MASK PC");
  } else if (arch.starts_with("ppc")) {
    add_numbered(names, "r", 0, 31);
    add_listed(names, "nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra");
  }
  names.resize(64, "unknown");
  return names;
}

}  // namespace reperf
