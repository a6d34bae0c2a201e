#include "kernel/machine/cpu_id.h"

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

/// The kernel is slow to describe hundreds of processors, so only the first is read.
std::string start_of_cpuinfo(size_t size = 512) {
  std::string start(size, '\0');
  const UniqueFd cpuinfo = open_regular_file("/proc/cpuinfo");
  start.resize(cpuinfo ? read_at(cpuinfo.get(), FileOffset{0}, start) : 0);
  return start;
}

std::string arm64_id(Cpu cpu) {
  return read_line(formatted("{}/devices/system/cpu/cpu{}/regs/identification/midr_el1",
                             sysfs_root(), raw(cpu)));
}

std::string s390_id() {
  const std::string system = read_file("/proc/sysinfo").value_or("");
  std::vector<std::string_view> parts;
  for (const std::string_view key : {"Manufacturer", "Type", "Model"}) {
    for (const std::string_view word : split(find_keyed_line(system, key), " \t"))
      parts.push_back(word);
  }
  if (parts.empty()) return {};
  const std::string levels = read_file("/proc/service_levels").value_or("");
  for (const std::string_view line : split(levels, "\n")) {
    if (!line.starts_with("CPU-MF: Counter facility:")) continue;
    for (std::string_view word : split(line, " ")) {
      if (is_one_of(take_until(word, '='), "version authorization")) parts.push_back(word);
    }
  }
  return join(parts, ",");
}

struct X86Id {
  std::string_view vendor;
  u32 family;
  u32 model;
  u32 stepping;
};

std::optional<X86Id> x86_id(std::string_view cpuinfo) {
  const auto number = [&](std::string_view key) {
    return parse_integer<u32>(find_keyed_line(cpuinfo, key));
  };
  const auto family = number("cpu family");
  if (!family) return std::nullopt;
  return X86Id{find_keyed_line(cpuinfo, "vendor_id"), *family, number("model").value_or(0),
               number("stepping").value_or(0)};
}

std::string arm64_or_s390_id(Cpu cpu) {
  const std::string id = arm64_id(cpu);
  return id.empty() ? s390_id() : id;
}

}  // namespace

std::string cpu_id(Cpu cpu) {
  if (std::string chosen = environment("PERF_CPUID"); !chosen.empty()) return chosen;
  const std::string cpuinfo = start_of_cpuinfo();
  const auto id = x86_id(cpuinfo);
  return id ? formatted("{}-{}-{:X}-{:X}", id->vendor, id->family, id->model, id->stepping)
            : arm64_or_s390_id(cpu);
}

Processor describe_processor() {
  const std::string cpuinfo = start_of_cpuinfo();
  const auto id = x86_id(cpuinfo);
  return {std::string(find_keyed_line(cpuinfo, "model name")),
          id ? formatted("{},{},{},{}", id->vendor, id->family, id->model, id->stepping)
             : arm64_or_s390_id(Cpu{0})};
}

bool runs_in_virtual_machine() {
  // Each event that cannot be opened asks again. The flag is about 1,000 bytes into the text.
  static const bool kHasFlag =
      is_one_of("hypervisor", find_keyed_line(start_of_cpuinfo(2 * kKiB), "flags"));
  return kHasFlag;
}

}  // namespace reperf
