#include "unwind/unwinder.h"

#include "unwind/caller_search.h"
#include "unwind/chain_tail.h"

namespace reperf {
namespace {

/// One sample's way up its stack.
class StackWalk {
 public:
  StackWalk(CodeSites& sites, Resolver& resolver, const Sample& sample, ByteOrder order,
            std::vector<u32>* used)
      : sites_(sites),
        machine_(sites.machine()),
        resolver_(resolver),
        sample_(sample),
        order_(order),
        used_(used),
        state_(machine_, sample, order, used) {}

  /// Nothing if the sample lacks the registers.
  std::optional<UnwindResult> run(size_t most_frames, std::vector<Frame>& frames) {
    const auto address = state_.get(MachineRegisters::kProgramCounter);
    const auto top = state_.get(machine_.stack_pointer);
    if (!address || !top) return std::nullopt;
    result_.lowest = Address{*top};
    const size_t limit = frames.size() + std::min(most_frames, frames.max_size());
    place_ = sites_.place_at(resolver_, *address, true);
    do {
      if (frames.size() == limit) return end_with(StackEnd::frame_limit);
      frames.push_back(place_.frame);
      follow_plain_frames(limit, frames);
      result_.highest = Address{state_.get(machine_.stack_pointer).value_or(0)};
      const CodeSite& site = place_.site;
      if (site.ends_fiber || (site.rule != nullptr && site.rule->outermost))
        return end_with(StackEnd::complete);
    } while (place_.site.basis == CodeSite::Basis::table ? step_by_rule() : step_without_table());

    if (!missed_record_) return result_;
    const ChainTail tail(sample_, StackState(machine_, sample_, order_, used_), machine_,
                         *missed_record_);
    return end_with(
        tail.follow(sites_, resolver_, place_, !scanned_, limit, frames).value_or(result_.end));
  }

 private:
  UnwindResult end_with(StackEnd end) {
    result_.end = end;
    return result_;
  }

  bool stop(StackEnd end) {
    result_.end = end;
    return false;
  }

  /// Nothing has brought the copy of a mapped file into the cache. This stays a few frames ahead of
  /// the walk, at a steady pace.
  [[gnu::always_inline]] void prefetch_above(u64 address) {
    constexpr u64 kPace = 384;
    constexpr u64 kLead = 2 * kKiB;
    const Bytes copy = sample_.user_stack;
    const u64 offset = address - raw(result_.lowest);
    prefetched_ = std::min(std::max(prefetched_, offset), offset + kLead);
    if (copy.size() < kPace) return;
    const char* const start = copy.data() + std::min(prefetched_, copy.size() - kPace);
    for (u64 line = 0; line < kPace; line += 64) __builtin_prefetch(start + line);
    prefetched_ += kPace;
  }

  /// Adds the callers for as long as `step_by_rule` would find nothing to think about.
  [[gnu::flatten, gnu::noinline]] void follow_plain_frames(size_t limit,
                                                           std::vector<Frame>& frames) {
    const auto is_plain = [](const CodeSite& site) {
      return site.basis == CodeSite::Basis::table && !site.ends_fiber && !site.rule->outermost &&
             !site.rule->signal_frame;
    };
    if (!is_plain(place_.site)) return;
    const size_t before = frames.size();
    CodeSite last = place_.site;
    while (frames.size() < limit && !is_frameless(*last.rule, machine_)) {
      const StackState::PlainStep step = state_.foresee(*last.rule);
      const u64 address = step.return_address & machine_.address_mask;
      if (address == 0) break;
      prefetch_above(step.cfa);
      const Frame call = resolver_.resolve(CpuMode::user, Address{address - 1});
      const CodeSite& site =
          sites_.site_at(call.binary, call.offset, false, CodeSites::Finding::rule);
      if (!site.after_call || !is_plain(site)) break;
      state_.take(*last.rule, step);
      last = site;
      Frame& added = frames.emplace_back();
      added.assign(call);
      added.unwound = true;
    }
    if (frames.size() > before) place_ = {frames.back(), last};
  }

  // The steps move on to the caller, or else say why not and return false.
  bool step_by_rule() {
    const UnwindRule& rule = *place_.site.rule;
    // A frame that realigns the stack does not keep its record next to its return address.
    std::optional<u64> record;
    if (rule.cfa_register == UnwindRule::kByExpression && !rule.signal_frame) [[unlikely]] {
      record = state_.get(machine_.frame_pointer);
    }
    const auto address = state_.step(rule);
    if (!address && state_.ran_off_copy()) {
      missed_record_ = record.value_or(state_.missed() - machine_.word_size);
      return stop(state_.end_of_copy() == StackEnd::unreadable_page && is_entry_stub()
                      ? StackEnd::complete
                      : state_.end_of_copy());
    }
    if (!address) return step_without_register(rule);
    if (*address == 0) return stop(StackEnd::complete);
    const StackPlace caller =
        sites_.place_at(resolver_, *address, rule.signal_frame,
                        is_entry_stub() ? CodeSites::Finding::guess : CodeSites::Finding::rule);
    if (!caller.site.after_call && !may_follow(caller)) [[unlikely]] {
      return stop(is_entry_stub() ? StackEnd::complete : StackEnd::lost_track);
    }
    if (caller.frame.address == place_.frame.address &&
        state_.get(machine_.stack_pointer) == raw(result_.highest))
      return stop(StackEnd::lost_track);
    place_ = caller;
    return true;
  }

  /// Of a sleeping thread, /proc shows only the stack pointer and the address.
  [[gnu::noinline]] bool step_without_register(const UnwindRule& rule) {
    if (rule.cfa_register != machine_.frame_pointer || state_.get(machine_.frame_pointer))
      return stop(StackEnd::lost_track);
    const auto caller =
        CallerSearch(sites_, resolver_, state_, place_).find_without_frame_pointer();
    if (caller) place_ = *caller;
    return caller || stop(StackEnd::lost_track);
  }

  [[nodiscard]] bool may_follow(const StackPlace& caller) const {
    if (caller.frame.binary->identity().kind == BinaryKind::unknown) return false;
    // Tables are believed even where no call is to be seen: Go's preemption only pretends one.
    return !is_entry_stub() || caller.could_be_returned_to() || caller.site.ends_fiber;
  }

  /// Code that calls without a frame of its own, and has nothing above it, has started a fiber.
  [[nodiscard]] bool is_entry_stub() const {
    return !place_.interrupted && is_frameless(*place_.site.rule, machine_) &&
           !place_.site.rule->signal_frame;
  }

  [[gnu::noinline]] bool step_without_table() {
    result_.guessed = true;
    if (place_.site.basis == CodeSite::Basis::signal_trampoline) return step_by_rule();
    const auto outcome = CallerSearch(sites_, resolver_, state_, place_).find();
    scanned_ = scanned_ || outcome.scanned;
    missed_record_ = outcome.record;
    if (!outcome.caller) return stop(outcome.end);
    if (outcome.caller->frame.binary->identity().kind == BinaryKind::unknown)
      return stop(StackEnd::lost_track);
    place_ = *outcome.caller;
    return true;
  }

  CodeSites& sites_;
  const MachineRegisters& machine_;
  Resolver& resolver_;
  const Sample& sample_;
  ByteOrder order_;
  std::vector<u32>* used_;
  StackState state_;
  StackPlace place_;
  UnwindResult result_;
  /// Where the last frame's record would be, if the copy does not reach it.
  std::optional<u64> missed_record_;
  /// Some code without rules on this stack keeps no frame records.
  bool scanned_ = false;
  /// An offset in the copy. The reader has asked for the bytes before it.
  u64 prefetched_ = 768;
};

/// The sampled user address, from wherever the sample has it.
std::optional<Address> sampled_user_address(const Sample& sample) {
  if (sample.mode == CpuMode::user) return sample.ip;
  for (size_t entry = 0; entry + 1 < sample.callchain.size(); ++entry) {
    if (sample.callchain[entry] == u64{PERF_CONTEXT_USER})
      return Address{sample.callchain[entry + 1]};
  }
  return std::nullopt;
}

}  // namespace

Unwinder::Unwinder(std::string_view architecture, ByteOrder order)
    : machines_{{{machine_registers(architecture, PERF_SAMPLE_REGS_ABI_64)},
                 {machine_registers(architecture, PERF_SAMPLE_REGS_ABI_32)}}},
      order_(order) {}

UnwindResult Unwinder::unwind(Resolver& resolver, const Sample& sample, size_t most_frames,
                              std::vector<Frame>& frames, std::vector<u32>* used) {
  auto& [registers, sites] = machines_[sample.user_regs.abi == PERF_SAMPLE_REGS_ABI_32 ? 1 : 0];
  if (registers != nullptr) {
    if (!sites) sites.emplace(*registers);
    if (const auto result =
            StackWalk(*sites, resolver, sample, order_, used).run(most_frames, frames))
      return *result;
  }
  if (const auto address = sampled_user_address(sample); address && most_frames > 0) {
    frames.push_back(resolver.resolve(CpuMode::user, *address));
    frames.back().unwound = true;
  }
  return {StackEnd::unsupported};
}

}  // namespace reperf
