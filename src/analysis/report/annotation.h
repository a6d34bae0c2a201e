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
  std::string function;
  std::string module;
  std::string event;
  Weight total;
  Losses losses;
  std::vector<AnnotatedInstruction> instructions;
};

/// What a listing may be read from.
enum class CodeSources : u8 {
  /// Only the recorded binaries, for a listing that will be passed on.
  binaries,
  /// Also source files and /proc/kcore.
  all,
};

/// The hits are all in that function. Throws if its code cannot be had.
Annotation annotate(const Profile& profile, EventIndex event, const Place& function,
                    std::span<const Hit> hits, CodeSources sources = CodeSources::all);

/// The hits of each of a histogram's rows.
std::vector<std::vector<Hit>> hits_by_row(const Profile& profile, const Histogram& histogram);

/// The functions with the most samples of each event, those of the first event first.
std::vector<PlaceId> hottest_functions(const Profile& profile);

/// The code of those functions, without weights, as far as it can be had and is not too long.
std::vector<std::pair<PlaceId, Annotation>> list_code(const Profile& profile,
                                                      std::span<const PlaceId> functions,
                                                      CodeSources sources);

}  // namespace reperf
