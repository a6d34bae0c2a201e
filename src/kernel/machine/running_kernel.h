#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/kernel_module.h"
#include "format/records/build_id.h"

namespace reperf {

struct SystemNames {
  std::string hostname;
  std::string release;
  std::string machine;
};
SystemNames system_names();

/// Empty if the kernel has none or /sys is not mounted.
BuildId running_kernel_build_id();

/// The symbol at the start of the kernel's code. Recordings store its address as a landmark (perf's
/// ref_reloc_sym), from which readers learn where KASLR put the kernel.
struct KernelAnchor {
  std::string name = "_text";
  /// 0 if addresses are hidden from this user.
  Address address{};
};
/// Reads only the first lines of /proc/kallsyms: the kernel needs tens of milliseconds for all.
KernelAnchor running_kernel_anchor();

/// Parses text in the form of /proc/modules, which has no build ids.
std::vector<KernelModule> parse_modules(std::string_view list);
std::vector<KernelModule> running_modules();

/// The value of /proc/sys/AREA/NAME.
std::optional<i64> kernel_setting(std::string_view name, std::string_view area = "kernel");

/// The image of this process's vdso; empty if it has none.
Bytes own_vdso();

}  // namespace reperf
