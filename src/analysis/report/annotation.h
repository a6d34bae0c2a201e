#pragma once

#include "analysis/profile/profile.h"
#include "analysis/report/histogram.h"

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
  Place place;
  std::string function;
  std::string module;
  std::string event;
  Weight total;
  Losses losses;
  std::vector<AnnotatedInstruction> instructions;
};

/// The hits are all in that function. Throws if its code cannot be had.
Annotation annotate(const Profile& profile, EventIndex event, const Place& function,
                    std::span<const Hit> hits);

/// The hits of each of a histogram's rows.
std::vector<std::vector<Hit>> hits_by_row(const Profile& profile, const Histogram& histogram);

/// Annotates the heaviest functions of the main event, as far as their code can be had, from a
/// profile that was built with times.
std::vector<Annotation> annotate_hottest(const Profile& profile);

}  // namespace reperf
