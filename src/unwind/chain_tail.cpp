#include "unwind/chain_tail.h"

#include <dwarf.h>

#include <algorithm>

namespace reperf {
namespace {

const UnwindRule::Register* rule_for_register(const UnwindRule& rule, u8 number) {
  const auto found = std::find_if(rule.registers.begin(), rule.registers.end(),
                                  [&](const auto& saved) { return saved.number == number; });
  return found != rule.registers.end() ? &*found : nullptr;
}

bool keeps_frame_record(const CodeSite& site, const MachineRegisters& machine) {
  const UnwindRule& rule = *site.rule;
  const auto* frame = rule_for_register(rule, machine.frame_pointer);
  const auto* link = rule_for_register(rule, rule.return_register);
  if (frame == nullptr || link == nullptr || rule.signal_frame) return false;
  if (frame->kind == UnwindRule::Kind::saved_at_expression) {
    // A function that realigns the stack copies its return address into a record below the gap.
    const auto& place = rule.expressions[static_cast<size_t>(frame->operand)];
    return place.size() == 1 && place[0].code == DW_OP_breg0 + machine.frame_pointer &&
           place[0].first == 0;
  }
  // Only x86's tables tell a frame pointer from a register that is merely saved.
  return frame->kind == UnwindRule::Kind::saved_at_offset &&
         link->operand - i64{frame->operand} == machine.word_size &&
         (rule.cfa_register == machine.frame_pointer || !machine.calls_push ||
          site.basis != CodeSite::Basis::table);
}

/// Go's tables say nothing of the frame pointer, though each of its frames keeps a record.
bool omits_frame_pointer(const CodeSite& site, const MachineRegisters& machine) {
  return site.rule != nullptr && !is_frameless(*site.rule, machine) &&
         rule_for_register(*site.rule, machine.frame_pointer) == nullptr;
}

}  // namespace

ChainTail::ChainTail(const Sample& sample, StackState state, const MachineRegisters& machine,
                     u64 record)
    : chain_(sample.deferred_callchain.empty() ? sample.callchain : sample.deferred_callchain),
      next_(chain_.size()) {
  size_t entry = 0;
  while (sample.deferred_callchain.empty() && entry < chain_.size() &&
         chain_[entry++] != u64{PERF_CONTEXT_USER}) {
  }
  // The first entry is the sampled address.
  std::optional<u64> frame = state.get(machine.frame_pointer);
  for (++entry; frame && entry < chain_.size() && machine.back_chain_return == 0; ++entry) {
    if (frame == record) {
      next_ = entry;
      return;
    }
    const auto address = state.peek(*frame + machine.word_size);
    if (!address || ((*address ^ chain_[entry]) & machine.address_mask) != 0) return;
    frame = state.peek(*frame);
  }
}

std::optional<StackEnd> ChainTail::follow(CodeSites& sites, Resolver& resolver,
                                          const StackPlace& last, bool trust_unruled, size_t limit,
                                          std::vector<Frame>& frames) const {
  if (next_ == chain_.size() || (last.site.rule == nullptr && !trust_unruled)) return std::nullopt;
  const MachineRegisters& machine = sites.machine();
  const Binary* silent = omits_frame_pointer(last.site, machine) ? last.frame.binary : nullptr;
  for (size_t entry = next_; entry < chain_.size(); ++entry) {
    if (frames.size() >= limit) return StackEnd::frame_limit;
    const StackPlace place = sites.place_at(resolver, chain_[entry] & machine.address_mask, false);
    const CodeSite& site = place.site;
    if (!place.could_be_returned_to() && !site.ends_fiber) return std::nullopt;
    frames.push_back(place.frame);
    if (site.ends_fiber || (site.rule != nullptr && site.rule->outermost))
      return StackEnd::complete;
    if (site.rule == nullptr
            ? !trust_unruled
            : !keeps_frame_record(site, machine) &&
                  (place.frame.binary != silent || !omits_frame_pointer(site, machine)))
      return std::nullopt;
  }
  const bool was_full = frames.size() >= limit || chain_.size() >= PERF_MAX_STACK_DEPTH;
  return was_full ? std::optional(StackEnd::frame_limit) : std::nullopt;
}

}  // namespace reperf
