#pragma once

// Whether a kernel's symbols are those of a guest, going by addresses at which that guest ran.
//
// KASLR slides a kernel by a multiple of 2 MiB. Under a wrong slide, the addresses mostly miss its
// text altogether. Where the two overlap, some fall just outside it, or between its functions: the
// text of x86 has megabytes of padding around the entry code. Under the right slide none do.
// Addresses far from the text prove nothing, since modules, BPF and firmware run there.

#include <optional>
#include <span>
#include <vector>

#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {

/// A guest's address less the one that a symbol table has for the same code, modulo 2^64.
enum class Slide : u64 { none };

/// Counts of distinct addresses.
struct KernelFit {
  /// Those that could be in a kernel's image at all.
  size_t judged = 0;
  size_t in_functions = 0;
  /// In or near the text, but in no function.
  size_t strays = 0;
  /// Where only another boot's image could be.
  size_t elsewhere = 0;

  /// Also true if there is nothing to go by.
  [[nodiscard]] bool holds() const;
};

KernelFit measure_fit(const KernelSymbols& kernel, Slide slide, std::span<const Address> addresses);

/// The slides that KASLR could have chosen and the addresses allow. They must be sorted.
std::vector<Slide> find_fitting_slides(const KernelSymbols& kernel,
                                       std::span<const Address> addresses);

/// The slide that takes an image's symbols to those of a list; nothing if that is of another build.
std::optional<Slide> find_slide_to_list(const KernelSymbols& image, const KernelSymbols& list);

/// 0 for symbols that do not mark it.
Address start_of_kernel_text(const KernelSymbols& kernel);
/// Whether an address lies between the start and the end of the kernel's text.
bool is_in_kernel_text(const KernelSymbols& kernel, Address address);

}  // namespace reperf
