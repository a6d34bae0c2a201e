#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace reperf {

/// CPU numbers in ascending order, each once.
using CpuList = std::vector<Cpu>;

/// Eight times the most that Linux can be configured for.
constexpr i32 kMaxCpus = 65536;

/// Parses the kernel's list syntax, as in "0-3,8".
CpuList parse_cpu_list(std::string_view text);
std::string format_cpu_list(const CpuList& cpus);

bool contains(const CpuList& cpus, Cpu cpu);
CpuList intersect(const CpuList& left, const CpuList& right);

}  // namespace reperf
