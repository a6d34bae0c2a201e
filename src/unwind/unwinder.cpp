#include "unwind/unwinder.h"

namespace reperf {
namespace {

constexpr unsigned kRuleCacheBits = 16;

std::string_view symbol_at(const Frame& frame, u64 distance) {
  const LoadedSymbols& symbols = frame.binary->symbols();
  const SymbolIndex index = symbols.table
                                ? symbols.table->find(frame.offset + distance + symbols.bias)
                                : SymbolIndex::none;
  return index != SymbolIndex::none ? symbols.table->linkage_name(index) : "";
}

/// The dynamic linker's entry point has no rules, and nothing calls it.
bool is_entry_point(const Frame& frame, StackState& state, const MachineRegisters& machine) {
  return frame.binary->short_name().starts_with("ld") && frame.binary->unwind_table() != nullptr &&
         state.get(machine.frame_pointer) == 0;
}

StackEnd end_after_step(const UnwindRule* rule, bool found_address, const StackState& state) {
  if (rule == nullptr) return StackEnd::no_rules;
  if (found_address) return StackEnd::complete;
  return state.ran_off_copy() ? StackEnd::copy_too_small : StackEnd::lost_track;
}

}  // namespace

const UnwindRule* Unwinder::rule_for(const Frame& frame) {
  if (cache_.empty()) cache_.resize(size_t{1} << kRuleCacheBits);
  CachedRule& slot = cache_[((frame.offset + raw(frame.binary->id())) * 0x9e3779b97f4a7c15) >>
                            (64 - kRuleCacheBits)];
  if (slot.binary != frame.binary || slot.offset != frame.offset) {
    const UnwindTable* table = frame.binary->unwind_table();
    slot = {frame.binary, frame.offset,
            table != nullptr ? table->find(FileOffset{frame.offset}) : nullptr};
  }
  return slot.rule;
}

std::optional<u64> Unwinder::step_without_rule(StackState& state, const Frame& frame,
                                               bool& interrupted) const {
  const bool was_interrupted = std::exchange(interrupted, false);
  const bool in_vdso = frame.binary->identity().kind == BinaryKind::vdso;
  for (const SignalReturn& layout :
       in_vdso ? machine_->signal_returns : std::span<const SignalReturn>()) {
    interrupted = symbol_at(frame, was_interrupted ? 0 : 1) == layout.symbol;
    if (interrupted) return state.step_over_signal(layout);
  }
  if (was_interrupted && symbol_at(frame, 0).ends_with("@plt")) return state.step_from_stub();
  return state.step_by_frame_pointer();
}

UnwindResult Unwinder::unwind(Resolver& resolver, const Sample& sample, size_t most_frames,
                              std::vector<Frame>& frames, std::vector<u32>* used) {
  if (machine_ == nullptr || sample.user_regs.abi != PERF_SAMPLE_REGS_ABI_64)
    return {StackEnd::unsupported};
  StackState state(*machine_, sample, order_, used);
  UnwindResult result{StackEnd::frame_limit,
                      Address{state.get(machine_->stack_pointer).value_or(0)}};
  std::optional<u64> address = state.get(MachineRegisters::kProgramCounter);
  if (!address) return {StackEnd::unsupported};

  bool interrupted = true;
  const UnwindRule* rule = nullptr;
  for (size_t count = 0; count < most_frames; ++count) {
    Frame frame = resolver.resolve(CpuMode::user, Address{*address - (interrupted ? 0 : 1)});
    if (count > 0 && frame.binary->identity().kind == BinaryKind::unknown) {
      result.end = rule != nullptr ? StackEnd::lost_track : StackEnd::no_rules;
      break;
    }
    frame.unwound = true;
    frames.push_back(frame);
    result.highest = Address{state.get(machine_->stack_pointer).value_or(0)};
    rule = rule_for(frame);
    if (rule != nullptr ? rule->outermost : is_entry_point(frame, state, *machine_)) {
      result.end = StackEnd::complete;
      break;
    }

    const u64 own_address = *address;
    address = rule != nullptr ? state.step(*rule) : step_without_rule(state, frame, interrupted);
    if (rule != nullptr) interrupted = rule->signal_frame;
    result.guessed = result.guessed || rule == nullptr;
    const bool stuck =
        address == own_address && state.get(machine_->stack_pointer) == raw(result.highest);
    if (address && *address != 0 && !stuck) continue;
    result.end = end_after_step(rule, address.has_value(), state);
    break;
  }
  return result;
}

}  // namespace reperf
