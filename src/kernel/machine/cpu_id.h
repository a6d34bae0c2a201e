#pragma once

#include <string>

#include "base/types.h"

namespace reperf {

/// The processor's id in the form by which perf and the vendors choose event files:
///
///     x86    GenuineIntel-6-8F-8          vendor, family in decimal, model and stepping in hex
///     arm64  0x00000000410fd493           MIDR_EL1, which differs between kinds of core
///     s390   IBM,3931,704,A01,3.7,002f    maker, type, model, counter version and authorization
///
/// The variable PERF_CPUID overrides it. It is empty if the machine does not say.
std::string cpu_id(Cpu cpu = Cpu{0});

struct Processor {
  /// Such as "AMD EPYC 9654"; empty if the machine does not say.
  std::string description;
  /// As a recording holds it (HEADER_CPUID). On x86 that is "GenuineIntel,6,143,8".
  std::string recorded_id;
};

/// The first processor, which stands for all.
Processor describe_processor();

/// Whether the processor says that it is virtual, which only x86 does.
bool runs_in_virtual_machine();

}  // namespace reperf
