#include "history/resolver.h"

#include <algorithm>
#include <array>

namespace reperf {
namespace {

/// The kernel's entries for interrupts and exceptions, on x86, arm64 and s390. The frame after one
/// of them is the interrupted instruction itself. On s390, a section's end may lend its name to the
/// first.
bool is_exception_entry(const Frame& frame) {
  static constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"asm_", "el1h_64_", "el1_irq", "el1_sync", "ext_int_handler", "__kprobes_text_end",
       "io_int_handler", "pgm_check_handler"});
  if (!frame.named()) return false;
  const std::string_view name = frame.table->linkage_name(frame.symbol);
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

FrameName find_name(const Binary& binary, u64 offset, bool after_call) {
  const LoadedSymbols& symbols = binary.symbols();
  const SymbolTable* const table = symbols.table.get();
  if (table == nullptr) return {};
  const u64 position = offset + symbols.bias;
  const SymbolIndex symbol = after_call ? find_caller(*table, position) : table->find(position);
  if (symbol == SymbolIndex::none) return {};
  return {table, symbol, static_cast<u32>(position - (*table)[symbol].start)};
}

void Resolver::look_up_thread(Pid pid, Tid tid) { *thread_ = {history_.view(pid, tid, moment_)}; }

[[gnu::always_inline]] inline const Region* Resolver::find_user_region(Address address) {
  bool is_in_gap = false;
  for (const Gap& gap : thread_->gaps) is_in_gap |= address - gap.start < gap.size;
  if (is_in_gap) return nullptr;
  u64 gap_start = 0;
  u64 gap_end = ~u64{0};
  for (const RegionNode* node = thread_->view.user_regions; node != nullptr;) {
    const Region& region = node->region;
    if (region.contains(address))
      return region.mapped <= moment_ ? thread_->user_region = &region : nullptr;
    const u64 is_below = -static_cast<u64>(address < region.start);
    gap_start = std::max(gap_start, raw(region.end) & ~is_below);
    gap_end = std::min(gap_end, raw(region.start) | ~is_below);
    node = node->towards(address);
  }
  thread_->gaps[thread_->next_gap++ % thread_->gaps.size()] = {Address{gap_start},
                                                               gap_end - gap_start};
  return nullptr;
}

[[gnu::always_inline]] inline Frame Resolver::frame_in(const Binary& binary, Address address,
                                                       u64 offset) const {
  const FrameName found = naming_ != Naming::none ? find_name(binary, offset, false) : FrameName{};
  return {address, &binary, offset, found.table, found.symbol, found.symbol_offset};
}

bool Resolver::lies_beyond_kernel(const Frame& frame) const {
  if (naming_ == Naming::none || frame.binary != &binaries_.kernel()) return false;
  const LoadedSymbols& symbols = frame.binary->symbols();
  return symbols.table && !symbols.table->spans(frame.offset + symbols.bias);
}

Frame Resolver::search(CpuMode mode, Address address) {
  const TaskView& view = thread_->view;
  const Region* region = nullptr;
  if (mode == CpuMode::user) region = find_user_region(address);
  if (mode == CpuMode::kernel)
    region = thread_->kernel_region = find_region(view.kernel_regions, address, moment_);
  if (mode == CpuMode::user && view.may_have_jit_code_in(region) && naming_ != Naming::none)
      [[unlikely]] {
    const JitPlace place = binaries_.jits().find(*view.jit, region, address, moment_);
    if (place.binary != nullptr) return frame_in(*place.binary, address, place.offset);
  }
  if (is_guest(mode)) region = binaries_.guest_region(view.pid, mode, address, moment_);
  if (region != nullptr && region->binary != nullptr) {
    const u64 offset = address - region->start + region->offset;
    if (mode == CpuMode::user)
      return naming_ == Naming::at_once ? frame_in(*region->binary, address, offset)
                                        : Frame{address, region->binary, offset};
    const Frame frame = frame_in(*region->binary, address, offset);
    if (frame.named() || mode != CpuMode::kernel || !lies_beyond_kernel(frame)) return frame;
  } else if (mode == CpuMode::kernel) {
    // Recorders describe the kernel's main text only, but it has other code too.
    const Frame frame = frame_in(binaries_.kernel(), address, raw(address));
    if (frame.named()) return frame;
  }
  return {address, &binaries_.unknown(mode), raw(address)};
}

std::optional<Frame> Resolver::settle_at_border(Address address, CpuMode mode, Address callee) {
  Frame exact = resolve(mode, address);
  name(exact);
  if (!exact.named() || exact.symbol_offset != 0) return std::nullopt;
  const bool is_planted =
      find_planted_return(*exact.table, (*exact.table)[exact.symbol].start) != SymbolIndex::none;
  if (is_planted || (mode != CpuMode::user && is_exception_entry(resolve(mode, callee))))
    return exact;
  return std::nullopt;
}

}  // namespace reperf
