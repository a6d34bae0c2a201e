#pragma once

#include "unwind/code_sites.h"
#include "unwind/stack_end.h"
#include "unwind/stack_state.h"

// The caller of a frame that has no rule in any table.
//
// A stack is littered with the return addresses of calls that are long over, and a frame pointer
// may belong to a frame further up, so no one way is safe. They are tried from the most certain to
// the least, and each result must pass checks that grow stricter:
//
//  1. a rule derived from the instructions;
//  2. the top two words, for leaves and trampolines, which have no frame to speak of;
//  3. the frame pointer;
//  4. the rest of the top 256 bytes.
//
// A cut stack is better than a false frame.

namespace reperf {

class CallerSearch {
 public:
  struct Outcome {
    std::optional<StackPlace> caller;
    /// Without a caller: why.
    StackEnd end = StackEnd::no_rules;
    /// If the copy ends too soon: where the frame's record would be, if it has one.
    std::optional<u64> record;
    /// The frame turned out to keep no record.
    bool scanned = false;
  };

  CallerSearch(CodeSites& sites, Resolver& resolver, StackState& state, const StackPlace& place)
      : sites_(sites),
        machine_(sites.machine()),
        resolver_(resolver),
        state_(state),
        place_(place) {}

  /// Moves the state on to the caller, if it finds one.
  Outcome find();
  /// The same for a frame whose rule needs a frame pointer that is not known.
  std::optional<StackPlace> find_without_frame_pointer();

 private:
  enum class Support : u8 { refuted, unknown, confirmed };

  std::optional<Outcome> by_derived_rule();
  std::optional<StackPlace> from_vdso32();
  std::optional<StackPlace> by_frame_pointer(StackState& trial);
  std::optional<StackPlace> by_scanning(u64 first_word, u64 end_word, std::optional<u64> record);
  bool could_call_here(const StackPlace& caller);
  bool explains_record(StackState state, StackPlace caller, u64 record);
  /// Unwinds a few frames on from a guess.
  Support support_for(StackState state, StackPlace caller);
  bool has_rival(StackState state, StackPlace caller, u64 below);

  CodeSites& sites_;
  const MachineRegisters& machine_;
  Resolver& resolver_;
  StackState& state_;
  const StackPlace& place_;
};

}  // namespace reperf
