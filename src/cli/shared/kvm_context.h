#pragma once

#include "cli/syntax/options.h"
#include "symbols/guests/guest_files.h"

namespace reperf {

/// What the options between `kvm` and its subcommand chose. The defaults hold outside `kvm`.
struct KvmContext {
  bool under_kvm = false;
  bool host = true;
  bool guests = false;
  bool verbose = false;
  GuestOptions guest_files;
  /// What `-i` and `-o` default to.
  std::string input = "perf.data";
  std::string output = "perf.data";
};

constexpr std::string_view kGuestMemoryOption = "read-guest-memory";
constexpr std::string_view kGuestMemoryHelp =
    "Find each guest kernel's symbols in its RAM; nothing else of that is kept";

/// --guestkallsyms and its kin.
OptionTable guest_file_options(GuestOptions& files);
/// Throws for those that only a reader can use.
void refuse_unrecorded_guest_files(const GuestOptions& files);

}  // namespace reperf
