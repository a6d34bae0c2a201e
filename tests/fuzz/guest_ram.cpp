#include <algorithm>
#include <cstdlib>

#include "base/strings/text.h"
#include "fuzz/targets.h"
#include "symbols/guests/guest_layout.h"
#include "symbols/guests/kernel_search.h"

namespace reperf {
namespace {

/// A guest must not be able to steer a terminal, or to forge a module's symbol.
void require_plain_lines(std::string_view kallsyms) {
  for (std::string_view line : split(kallsyms, "\n")) {
    if (std::ranges::count(line, ' ') != 2 ||
        !std::ranges::all_of(line, [](char letter) { return letter >= ' ' && letter <= '~'; }))
      std::abort();
  }
}

/// Each kernel doubles as an image, and its own symbols as the addresses where the guest ran.
void judge_kept_kernels(Bytes packed) {
  const std::vector<GuestKernel> kernels = read_kept_kernels(packed);
  const RecordedGuest recorded;
  for (const GuestKernel& kernel : kernels) {
    std::vector<Address> addresses;
    for (u32 index = 0; index < std::min<size_t>(kernel.symbols.image->size(), 64); ++index)
      addresses.push_back(Address{(*kernel.symbols.image)[SymbolIndex{index}].start});
    find_fitting_slides(kernel.symbols, addresses);
    lay_out_guest({{Pid{1}}, recorded, kernels, addresses}, {.images = {&kernel}});
  }
}

}  // namespace

void exercise_guest_ram(Bytes input) {
  judge_kept_kernels(input);
  std::vector<FoundKernel> kernels;
  try {
    kernels = find_guest_kernels(*open_memory_dump(memory_file(input)));
  } catch (const Error& error) {
    if (printable(error.what()) != error.what()) std::abort();
    return;
  }
  for (const FoundKernel& kernel : kernels) require_plain_lines(kernel.kallsyms);
  const std::string packed = pack_kernels(kernels);
  if (unpack_kernels(packed) != kernels) std::abort();
  judge_kept_kernels(packed);
}

}  // namespace reperf
