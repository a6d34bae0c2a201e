#pragma once

#include <vector>
#include "base/large_vector.h"
#include "history/resolver.h"
#include "symbols/tables/frames/function_map.h"

namespace reperf {

/// Finds where a chain of frame pointers turns false. Each worker has its own.
///
/// The kernel follows the frame pointer whether or not the code keeps one. So each address of its
/// chain is the true caller of the one before only if that one's function had made a frame record,
/// which the binary's unwind table tells. Two kinds of frame only make the walk skip a function, so
/// that true ancestors follow: a signal's trampoline, and an innermost function that has left the
/// frame pointer alone. Code without a table is trusted, unless the next address is unmapped.
class ChainChecker {
 public:
  enum class Verdict : u8 { keep, keep_after_gap, drop };

  void start_chain() { state_ = State::fresh; }

  /// Judges the chain's next user frame.
  [[gnu::always_inline]] Verdict judge(const Frame& frame) {
    if (state_ != State::fresh && (state_ != State::walking || link_ != FrameLink::record))
        [[unlikely]] {
      if (state_ != State::walking) return Verdict::drop;
      return judge_doubtful(frame);
    }
    is_innermost_ = state_ == State::fresh;
    accept(frame);
    return Verdict::keep;
  }

  /// Once all frames are judged: the binary in which the true chain breaks off; null if it does
  /// not. `is_limited` says that further frames were left unread.
  [[nodiscard]] const Binary* culprit(bool is_limited) const;

  /// For a frame that will soon be judged. GCC drops a call of a function that only prefetches.
  [[gnu::always_inline]] void prefetch(const Frame& frame) const {
    if (!cache_.empty()) __builtin_prefetch(&cache_[slot_of(key_of(frame))]);
  }

  [[gnu::always_inline]] FrameLink link_of(const Frame& frame) {
    const u64 key = key_of(frame);
    if (frame.offset >> kOffsetBits != 0 || raw(frame.binary->id()) >> kIdBits != 0)
      return find_link(frame);
    if (cache_.empty()) [[unlikely]] {
      if (++uncached_lookups_ < kLookupsWorthACache) return find_link(frame);
      cache_.assign(size_t{1} << kCacheBits, ~u64{0});
    }
    u64& slot = cache_[slot_of(key)];
    if (slot >> kLinkBits != key) slot = key << kLinkBits | raw(find_link(frame));
    return static_cast<FrameLink>(slot & ((1 << kLinkBits) - 1));
  }

 private:
  enum class State : u8 { fresh, walking, whole, cut };

  /// A live session has a new checker for each round, which may have only a few samples.
  static constexpr unsigned kLookupsWorthACache = 4096;
  static constexpr unsigned kCacheBits = 16;
  static constexpr unsigned kLinkBits = 4;
  static constexpr unsigned kOffsetBits = 35;
  static constexpr unsigned kIdBits = 23;

  /// A slot holds this and the link.
  static u64 key_of(const Frame& frame) {
    return (u64{raw(frame.binary->id())} << kOffsetBits | frame.offset) << 1 |
           (frame.after_call ? 1 : 0);
  }
  static size_t slot_of(u64 key) { return (key * kOddMixer) >> (64 - kCacheBits); }

  [[gnu::always_inline]] void accept(const Frame& frame) {
    state_ = State::walking;
    last_ = frame.binary;
    link_ = link_of(frame);
  }
  Verdict judge_doubtful(const Frame& frame);
  bool may_follow_gap(const Frame& frame);
  static FrameLink find_link(const Frame& frame);

  State state_ = State::fresh;
  /// Of the last frame that was kept.
  const Binary* last_ = nullptr;
  FrameLink link_ = FrameLink::unknown;
  bool is_innermost_ = false;
  unsigned uncached_lookups_ = 0;
  LargeVector<u64> cache_;
};

}  // namespace reperf
