#pragma once

#include <absl/container/flat_hash_map.h>
#include "reading/session/session.h"
#include "symbols/tables/source_map.h"

namespace reperf {

/// perf's default limit on the frames of a call chain.
constexpr u32 kDefaultMaxStack = 127;

/// Which frames show the functions that were inlined into them.
enum class Inlines : u8 {
  none,
  /// Those found from a copy of the stack, as in perf.
  unwound,
  all,
};

struct ChainOptions {
  u32 max_stack = kDefaultMaxStack;
  Inlines inlines = Inlines::unwound;

  [[nodiscard]] bool may_expand(const Frame& frame) const {
    return inlines == Inlines::all || (inlines == Inlines::unwound && frame.unwound);
  }
  [[nodiscard]] bool expands(const Frame& frame) const {
    return frame.named() && may_expand(frame);
  }
};

/// Turns a sample's call chain into frames, from whichever of its fields hold it. Each worker has
/// its own. When it ends, it tells the session how the stacks ended.
class ChainWalker {
 public:
  ChainWalker(const Session& session, u32 max_stack)
      : session_(session),
        max_stack_(max_stack),
        unwinder_(session.binaries().architecture(), session.recording().header.order) {}
  ChainWalker(const ChainWalker&) = delete;
  ChainWalker& operator=(const ChainWalker&) = delete;
  ~ChainWalker() { session_.unwinding().merge(tally_); }

  /// Calls `visit(frame)`, innermost first. The resolver has entered the sample's thread. As in
  /// perf, a chain with a marker that the kernel never writes is corrupt, and has no frames.
  template <class Visit>
  void for_each_frame(Resolver& resolver, const Sample& sample, Visit&& visit) {
    u32 room = max_stack_;
    size_t end = 0;
    for (; end < sample.callchain.size() && room > 0; ++end) {
      const u64 entry = sample.callchain[end];
      if (is_context_marker(entry) && !mode_after_marker(entry)) return;
      if (!is_context_marker(entry)) --room;
    }
    CpuMode mode = CpuMode::user;
    bool after_call = false;
    for (size_t i = 0; i < end; ++i) {
      const u64 entry = sample.callchain[i];
      if (is_context_marker(entry)) {
        mode = mode_after_marker(entry).value_or(mode);
        after_call = false;
      } else if (!sample.branches_are_calls || mode != CpuMode::user || !after_call) {
        Frame frame = resolver.resolve(mode, Address{entry});
        frame.after_call = std::exchange(after_call, true);
        visit(frame);
      }
    }
    if (sample.deferred_callchain.empty() && !sample.branches_are_calls &&
        sample.user_stack.empty()) [[likely]] {
      return;
    }
    for (const Frame& frame : further_user_frames(resolver, sample, room)) visit(frame);
  }

  /// The frame's inlined functions, innermost first, and then its own; empty if nothing is known.
  std::span<const SourceFrame> sources_of(const Frame& frame);

 private:
  std::span<const Frame> further_user_frames(Resolver& resolver, const Sample& sample, u32 room);

  const Session& session_;
  u32 max_stack_;
  Unwinder unwinder_;
  UnwindTally tally_;
  std::vector<Frame> frames_;
  absl::flat_hash_map<std::pair<const Binary*, u64>, std::span<const SourceFrame>> sources_;
};

}  // namespace reperf
