#include "format/records/guests/vcpu_names.h"

#include "base/strings/text.h"

namespace reperf {

std::optional<VcpuId> vcpu_in_thread_name(std::string_view name) {
  for (const std::string_view prefix : {"CPU ", "fc_vcpu ", "vcpu", "crosvm_vcpu", "kvm-vcpu-"}) {
    std::string_view rest = name;
    if (!strip_start(rest, prefix)) continue;
    if (const auto number = parse_integer<u16>(take_until(rest, '/'))) return VcpuId{*number};
  }
  return std::nullopt;
}

}  // namespace reperf
