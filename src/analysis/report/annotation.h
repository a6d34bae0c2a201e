#pragma once

#include "analysis/profile/named_profile.h"

namespace reperf {

struct AnnotatedInstruction {
  ElfAddress address;
  /// With the name of where it leads, if it jumps or calls.
  std::string text;
  /// Set for a jump within the function.
  std::optional<ElfAddress> target;
  bool is_target = false;
  /// "FILE:LINE" and that line's text, where they differ from the instruction before.
  std::string location;
  std::string source;
  Weight weight;
};

/// One function's samples, by instruction. All texts are safe to print.
struct Annotation {
  std::string function;
  std::string module;
  std::string event;
  Weight total;
  std::vector<AnnotatedInstruction> instructions;
};

/// The profile was built with hits, from a session with these binaries. Throws if the function's
/// code cannot be had.
Annotation annotate(const BinaryCatalog& binaries, const NamedProfile& profile, u32 event,
                    u32 function);

/// The same for the heaviest functions of the main event, as far as their code can be had, from a
/// profile that was built with times instead.
std::vector<Annotation> annotate_hottest(const BinaryCatalog& binaries,
                                         const NamedProfile& profile);

}  // namespace reperf
