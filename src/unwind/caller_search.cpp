#include "unwind/caller_search.h"

namespace reperf {
namespace {

constexpr u64 kTopWords = 2;
constexpr u64 kScannedBytes = 256;

}  // namespace

CallerSearch::Support CallerSearch::support_for(StackState state, StackPlace caller) {
  constexpr int kSteps = 3;
  for (int step = 0; step < kSteps; ++step) {
    const Support so_far = step > 0 ? Support::confirmed : Support::unknown;
    const UnwindRule* rule = caller.site.rule;
    if (rule == nullptr) return so_far;
    if (rule->outermost || rule->signal_frame) return Support::confirmed;
    const auto address = state.step(*rule);
    if (!address)
      return state.ran_off_copy() || caller.site.basis == CodeSite::Basis::prologue
                 ? so_far
                 : Support::refuted;
    if (*address == 0) return so_far;
    const bool sure_of_rule = caller.site.basis != CodeSite::Basis::prologue;
    caller = sites_.place_at(resolver_, *address, false);
    if (caller.site.ends_fiber) return Support::confirmed;
    if (!caller.could_be_returned_to()) return sure_of_rule ? Support::refuted : so_far;
  }
  return Support::confirmed;
}

/// Finished calls of the true caller leave a chain that unwinds as well as a live one, and that
/// passes through the true return address. So a guess is unsafe if its chain has another
/// candidate. The C library's calls of main and of a thread's function do not count.
bool CallerSearch::has_rival(StackState state, StackPlace caller, u64 below) {
  constexpr int kFramesOfStartup = 3;
  int frames_since_rival = 0;
  for (int step = 0; step < 32 && frames_since_rival <= kFramesOfStartup; ++step) {
    const UnwindRule* rule = caller.site.rule;
    if (rule != nullptr && rule->outermost) return false;
    const auto address = rule != nullptr ? state.step(*rule) : std::nullopt;
    if (!address) break;
    const bool near = state.get(machine_.stack_pointer) <= below;
    if (!near && frames_since_rival == 0) break;
    caller = sites_.place_at(resolver_, *address, false);
    if (frames_since_rival > 0 ||
        (caller.site.after_call && sites_.call_at(caller).may_lead_anywhere))
      ++frames_since_rival;
  }
  return frames_since_rival > 0;
}

bool CallerSearch::could_call_here(const StackPlace& caller) {
  constexpr u64 kLongestBareFunction = 4 * kKiB;
  const CallDetails call = sites_.call_at(caller);
  return call.may_lead_anywhere || (call.target && caller.frame.binary == place_.frame.binary &&
                                    place_.frame.offset - raw(*call.target) < kLongestBareFunction);
}

/// The frame pointer leads to a frame record. If that is our own, the guess is a leftover within
/// our frame. It is another's if a frame on the way up keeps its record just there.
bool CallerSearch::explains_record(StackState state, StackPlace caller, u64 record) {
  constexpr int kSteps = 16;
  for (int step = 0; step < kSteps; ++step) {
    const UnwindRule* rule = caller.site.rule;
    const u64 top = state.get(machine_.stack_pointer).value_or(0);
    if (top > record) return top != record + 2 * u64{machine_.word_size};
    if (rule == nullptr || !caller.site.after_call) return step > 0;
    if (rule->cfa_register == machine_.frame_pointer && state.get(machine_.frame_pointer) == record)
      return sites_.call_at(caller).record_height == static_cast<i64>(record - top);
    const auto address = state.step(*rule);
    if (!address) return state.ran_off_copy();
    caller = sites_.place_at(resolver_, *address, false);
    if (!caller.could_be_returned_to()) return false;
  }
  return true;
}

std::optional<StackPlace> CallerSearch::by_scanning(u64 first_word, u64 end_word,
                                                    std::optional<u64> record) {
  constexpr u64 kCallAlignment = 16;
  const auto top = state_.get(machine_.stack_pointer);
  if (!top || !machine_.calls_push) return std::nullopt;
  for (u64 word = first_word; word < end_word; ++word) {
    const u64 slot = *top + word * machine_.word_size;
    // Compilers align the stack for calls, except for those of leaves that they can see.
    const bool aligned = (slot + machine_.word_size) % kCallAlignment == 0;
    if (!aligned && (word > 0 || !place_.site.decoded)) continue;
    const auto address = state_.peek(slot);
    if (!address) break;
    const StackPlace caller = sites_.place_at(resolver_, *address, false);
    if (!caller.site.after_call) continue;
    StackState trial = state_;
    trial.step_to_slot(slot);
    if (!could_call_here(caller) || (record && !explains_record(trial, caller, *record))) continue;
    const Support support = support_for(trial, caller);
    if (support == Support::refuted ||
        (support == Support::unknown && (record || word >= kTopWords)))
      continue;
    if (word >= kTopWords && has_rival(trial, caller, *top + kScannedBytes)) break;
    state_ = trial;
    return caller;
  }
  return std::nullopt;
}

std::optional<CallerSearch::Outcome> CallerSearch::by_derived_rule() {
  const bool certain = place_.site.basis == CodeSite::Basis::path_to_return;
  StackState trial = state_;
  const auto address = trial.step(*place_.site.rule);
  if (!address && certain && trial.ran_off_copy()) {
    state_ = trial;
    return Outcome{.end = trial.end_of_copy(), .record = trial.missed() - machine_.word_size};
  }
  if (!address) return std::nullopt;
  const StackPlace caller = sites_.place_at(resolver_, *address, false);
  if (!caller.site.ends_fiber && (!caller.could_be_returned_to() ||
                                  (!certain && support_for(trial, caller) == Support::refuted)))
    return std::nullopt;
  state_ = trial;
  return Outcome{caller};
}

/// A 64-bit reader has no copy of the 32-bit vdso. Its signal frames show themselves by the saved
/// segment registers, and __kernel_vsyscall has pushed three registers when it enters the kernel.
std::optional<StackPlace> CallerSearch::from_vdso32() {
  constexpr u64 kUserCode = 0x23;
  constexpr u64 kUserStack = 0x2b;
  const u64 top = state_.get(machine_.stack_pointer).value_or(0);
  StackState trial = state_;
  if (place_.interrupted) {
    const auto address = trial.step_to_slot(top + 12, top);
    const StackPlace caller = sites_.place_at(resolver_, address.value_or(0), false);
    if (!caller.site.after_call || sites_.call_at(caller).target ||
        support_for(trial, caller) == Support::refuted)
      return std::nullopt;
    state_ = trial;
    return caller;
  }
  for (const SignalFrame& layout : machine_.signal_frames) {
    const u64 saved = top + static_cast<u64>(layout.address_at);
    if (state_.peek(saved + 4) != kUserCode || state_.peek(saved + 16) != kUserStack) continue;
    return sites_.place_at(resolver_, state_.step(sites_.signal_rule(layout)).value_or(0), true);
  }
  return std::nullopt;
}

std::optional<StackPlace> CallerSearch::by_frame_pointer(StackState& trial) {
  const auto address = trial.step_by_frame_pointer();
  if (!address) return std::nullopt;
  const StackPlace caller = sites_.place_at(resolver_, *address, false);
  const bool is_first_record = caller.site.ends_fiber && trial.get(machine_.frame_pointer) == 0;
  return is_first_record || caller.could_be_returned_to() ? std::optional(caller) : std::nullopt;
}

std::optional<StackPlace> CallerSearch::find_without_frame_pointer() {
  constexpr u64 kLargestScannedFrame = 16 * kKiB;
  const auto top = state_.get(machine_.stack_pointer);
  if (!top) return std::nullopt;
  const auto try_record_at = [&](u64 height) -> std::optional<StackPlace> {
    StackState trial = state_;
    trial.assume(machine_.frame_pointer, *top + height);
    const auto address = trial.step(*place_.site.rule);
    if (!address) return std::nullopt;
    const StackPlace caller = sites_.place_at(resolver_, *address, false);
    if (!caller.site.after_call || support_for(trial, caller) == Support::refuted)
      return std::nullopt;
    state_ = trial;
    return caller;
  };
  // The prologue says where the record is, unless the frame has grown since.
  const auto height = place_.interrupted ? std::nullopt : sites_.call_at(place_).record_height;
  if (const auto caller = height ? try_record_at(*height) : std::nullopt) return caller;
  for (u64 bytes = 0; bytes < kLargestScannedFrame; bytes += machine_.word_size) {
    const auto address = state_.peek(*top + bytes + machine_.word_size);
    if (!address) break;
    // Finished calls have left records too, but hardly any of a call of this function.
    const StackPlace guess = sites_.place_at(resolver_, *address, false);
    if (!guess.site.after_call || !could_call_here(guess)) continue;
    if (const auto caller = try_record_at(bytes)) return caller;
  }
  return std::nullopt;
}

CallerSearch::Outcome CallerSearch::find() {
  const CodeSite& site = place_.site;
  if (const auto outcome = site.rule != nullptr ? by_derived_rule() : std::nullopt) return *outcome;
  if (!site.decoded && machine_.word_size == 4 &&
      place_.frame.binary->identity().kind == BinaryKind::vdso) {
    if (const auto caller = from_vdso32()) return {caller};
  }

  const auto record = state_.get(machine_.frame_pointer);
  StackState by_record = state_;
  const auto record_caller = by_frame_pointer(by_record);
  const bool record_is_beyond = !record_caller && by_record.ran_off_copy();
  const auto likely_record = record_caller || record_is_beyond ? record : std::nullopt;
  if (const auto caller = by_scanning(0, kTopWords, likely_record))
    return {.caller = caller, .scanned = true};
  // A record that was made for a call of some compiled function is that function's.
  if (record_caller && (site.decoded || record_caller->site.basis != CodeSite::Basis::table ||
                        !record_caller->site.after_call || could_call_here(*record_caller))) {
    state_ = by_record;
    return {record_caller};
  }
  // The code that starts a program, a thread or a fiber never returns. The ABI has it clear the
  // frame pointer.
  if (site.decoded && (record == 0 || site.before_trap) &&
      (site.basis != CodeSite::Basis::path_to_return || is_frameless(*site.rule, machine_)))
    return {.end = StackEnd::complete};
  if (record_is_beyond) return {.end = by_record.end_of_copy(), .record = record};

  const u64 scanned_words = kScannedBytes / machine_.word_size;
  if (const auto caller = by_scanning(kTopWords, scanned_words, likely_record))
    return {.caller = caller, .scanned = true};
  const auto top = state_.get(machine_.stack_pointer);
  return {.end = top && !state_.peek(*top + machine_.word_size) && state_.ran_off_copy()
                     ? state_.end_of_copy()
                     : StackEnd::no_rules};
}

}  // namespace reperf
