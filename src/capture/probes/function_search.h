#pragma once

#include <string>
#include <vector>
#include "capture/probes/code_walk.h"

namespace reperf {

/// All that goes by one name: overloads, the compiler's clones, an IFUNC's implementations, and
/// static functions of several source files.
struct NamedFunction {
  /// As the user wrote it; for a pattern, demangled.
  std::string name;
  std::vector<ElfAddress> starts;
};

/// The functions that a name or a pattern stands for. A name may be mangled, or have the parameters
/// of one overload. Throws if there are none, or more than 500.
std::vector<NamedFunction> find_functions(const ProbedBinary& binary, std::string_view name);
/// The demangled names of all functions that can be probed, or their linkage names, in order.
std::vector<std::string> list_functions(const ProbedBinary& binary, bool demangled);
/// Where the code of a symbol starts; for an IFUNC, that of each implementation that it may choose.
std::vector<ElfAddress> starts_of(const ProbedBinary& binary, const FunctionSymbol& symbol);
/// "NAME" or "NAME+OFFSET"; the address in hexadecimal if it has no symbol.
std::string describe_address(const ProbedBinary& binary, ElfAddress address);

/// The instruction that runs once in each call, before the stack changes. Throws if none takes a
/// probe.
ElfAddress entry_point(const ProbedBinary& binary, const CodeWalk& walk, ElfAddress start);

/// The places for probes that FUNCTION, FUNCTION+OFFSET or 0xADDRESS stands for, in `starts`.
/// Throws for one at which no instruction is known to start.
std::vector<NamedFunction> find_probe_points(const ProbedBinary& binary, std::string_view point);

}  // namespace reperf
