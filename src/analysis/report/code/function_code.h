#pragma once

#include <map>

#include "analysis/report/code/annotation.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {

/// Of a longer function, only this much is decoded.
constexpr u64 kLargestAnnotated = 1 * kMiB;

/// Where a function's instructions are.
struct FunctionCode {
  ElfFile file;
  ElfAddress address;
  FileOffset offset;
  /// In a module's file: what the loader would fill in, by distance from the function's start.
  std::map<u64, std::string> references;
};

/// Nothing if the code cannot be had.
std::optional<FunctionCode> find_code(const Binary& binary, const Symbol& symbol,
                                      CodeSources sources);
/// Throws if the code cannot be had.
FunctionCode find_code(const Profile& profile, const Place& function, CodeSources sources);

/// The function that holds an address in the same binary as `code`.
PlaceInFunction find_jump_target(const Binary& binary, const FunctionCode& code, ElfAddress target);

}  // namespace reperf
