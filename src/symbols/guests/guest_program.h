#pragma once

#include <span>

#include "symbols/guests/guest_files.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

/// A program that --guestbinary names. The host sees no mappings of a guest's processes, so its
/// place comes from the file or from the user.
struct GuestProgram {
  std::string path;
  BuildId build_id;
  /// Placed by offsets in the file.
  std::shared_ptr<const SymbolTable> symbols;
  /// Its code in the guest, and where that starts in the file.
  Address start{};
  Address end{};
  FileOffset offset{};
  bool is_for_any_vm = false;
};

/// Throws if the file has no symbols, or if its place is unknown.
GuestProgram read_guest_program(const GuestFile& file);

/// Throws if they lie at the same addresses, which no sample could tell apart.
void refuse_overlap(const GuestProgram& first, const GuestProgram& second);

struct ProgramFit {
  size_t in_code = 0;
  size_t in_functions = 0;

  /// Some code has no symbol, but little of it runs.
  [[nodiscard]] bool holds() const { return 4 * in_functions > 3 * in_code; }
};

ProgramFit measure_fit(const GuestProgram& program, std::span<const Address> addresses);

}  // namespace reperf
