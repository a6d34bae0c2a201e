#pragma once

#include <set>
#include <vector>
#include "base/large_vector.h"
#include "history/resolver.h"
#include "unwind/machine_code.h"

namespace reperf {

/// What is known of one place in some code, whatever the stack.
struct CodeSite {
  /// Where the rule is from.
  enum class Basis : u8 { none, table, signal_trampoline, path_to_return, prologue };

  /// Null for Basis::none.
  const UnwindRule* rule = nullptr;
  Basis basis = Basis::none;
  /// We have the instructions. The flags below are false without them.
  bool decoded : 1 = false;
  bool after_call : 1 = false;
  bool before_trap : 1 = false;
  /// No call led here: the address was put on a fresh stack, for a fiber's first function to
  /// return to (makecontext).
  bool ends_fiber : 1 = false;
  /// It was taken to follow a call without a look at the instructions.
  bool presumed : 1 = false;

  [[nodiscard]] bool returns_from_signal() const { return rule != nullptr && rule->signal_frame; }
};

/// A frame, as the unwinder needs it.
struct StackPlace {
  Frame frame;
  CodeSite site;
  /// It was not left by a call, but by the sample or a signal.
  bool interrupted = false;

  /// Whether a word that we found by guessing could be a return address.
  [[nodiscard]] bool could_be_returned_to() const;
};

/// The call before a return address, in the detail that judging a guess takes.
struct CallDetails {
  /// It is indirect, or its target may make an indirect tail call.
  bool may_lead_anywhere = false;
  std::optional<FileOffset> target;
  /// See `frame_record_height`.
  std::optional<i64> record_height;
};

/// Works out sites, and keeps them in direct-mapped caches, since that reads files and takes locks.
/// For one thread at a time, and one kind of machine.
class CodeSites {
 public:
  enum class Finding : u8 { guess, rule };

  explicit CodeSites(const MachineRegisters& machine);

  [[nodiscard]] const MachineRegisters& machine() const { return *machine_; }

  /// `address` is a return address, unless `interrupted`. One that a rule has given needs less
  /// scrutiny than a guess.
  StackPlace place_at(Resolver& resolver, u64 address, bool interrupted,
                      Finding finding = Finding::guess) {
    StackPlace place{
        resolver.resolve(CpuMode::user, Address{address - (interrupted ? 0 : 1)}), {}, interrupted};
    place.site = site_at(place.frame.binary, place.frame.offset, interrupted, finding);
    const CodeSite& site = place.site;
    if (!interrupted && (site.ends_fiber || site.returns_from_signal())) [[unlikely]] {
      place.frame = resolver.resolve(CpuMode::user, Address{address});
    }
    place.frame.unwound = true;
    return place;
  }

  /// The same for the last byte of a call, or else the interrupted instruction. The result lasts
  /// until the next call.
  [[gnu::always_inline]] const CodeSite& site_at(const Binary* binary, u64 offset, bool interrupted,
                                                 Finding finding) {
    const Key key{binary, offset * 2 + (interrupted ? 1 : 0)};
    auto& [cached, site] = sites_[key.hash() >> (64 - kSiteBits)];
    if (cached != key || (site.presumed && finding == Finding::guess)) [[unlikely]] {
      site = examine({.binary = binary, .offset = offset}, interrupted, finding);
      cached = key;
    }
    return site;
  }

  /// The place's site is decoded, and after a call.
  CallDetails call_at(const StackPlace& place);
  const UnwindRule& signal_rule(const SignalFrame& layout, i32 popped = 0);

 private:
  struct Key {
    const Binary* binary = nullptr;
    u64 place = 0;

    [[nodiscard]] u64 hash() const { return (place + raw(binary->id())) * kOddMixer; }
    bool operator==(const Key&) const = default;
  };
  static constexpr unsigned kSiteBits = 16;
  static constexpr unsigned kCallBits = 8;

  CodeSite examine(const Frame& frame, bool interrupted, Finding finding);
  const UnwindRule* trampoline_rule(MachineCode& code, FileOffset offset, bool interrupted);
  void derive_rule(MachineCode& code, const Frame& frame, bool interrupted, CodeSite& site);
  const UnwindRule* keep(UnwindRule rule) { return &*own_rules_.insert(std::move(rule)).first; }

  const MachineRegisters* machine_;
  LargeVector<std::pair<Key, CodeSite>> sites_;
  std::vector<std::pair<Key, CallDetails>> calls_;
  std::set<UnwindRule> own_rules_;
};

/// Whether the rule is that of a function's first instruction, before it has a frame.
inline bool is_frameless(const UnwindRule& rule, const MachineRegisters& machine) {
  return rule.cfa_offset ==
             static_cast<i32>(machine.calls_push ? machine.word_size : machine.cfa_bias) &&
         rule.cfa_register == machine.stack_pointer;
}

}  // namespace reperf
