#pragma once

#include <optional>
#include "format/records/events/event_attr.h"

namespace reperf {

/// Why unwinding stopped.
enum class StackEnd : u8 {
  complete,
  /// The stack goes on beyond the copy.
  copy_too_small,
  /// Code without unwind rules whose caller could not be found in any other way.
  no_rules,
  /// A return address led to nothing that was mapped.
  lost_track,
  frame_limit,
  /// A signal handler ran on a stack of its own (sigaltstack), and the copy holds only that.
  alternate_stack,
  /// The kernel's copy stopped early, at a page that it could not read.
  unreadable_page,
  /// A kind of task or machine that we do not know. This stays the last value.
  unsupported,
};

/// Whether the event's stack copies were turned into call chains before the recording was written.
/// Such an event keeps the size of its copies, but does not sample them.
inline bool has_unwound_chains(const EventAttr& attr) {
  return attr.sample_stack_user != 0 && !attr.samples(PERF_SAMPLE_STACK_USER);
}

// A sample of such an event says where its chain is from in bits of its header's `misc` that the
// kernel does not use, and other readers ignore. Bits 4 to 7 hold a StackEnd plus one, or 0 for the
// kernel's own chain of frame pointers.
constexpr unsigned kStackEndShift = 4;
constexpr u16 kStackEndBits = 0xf << kStackEndShift;
/// The chain stands for a copy that the user asked for. Its callers' addresses are those of their
/// calls' last bytes, and it shows inlined functions as the copy would.
constexpr u16 kChainOfKeptCopy = 1 << 8;

inline u16 with_recorded_end(u16 misc, StackEnd end) {
  return static_cast<u16>(misc | (raw(end) + 1) << kStackEndShift);
}

/// How the recorder's unwinding of a sample ended; nothing if it did not unwind it.
inline std::optional<StackEnd> recorded_end(const EventAttr& attr, u16 misc) {
  const int code = (misc & kStackEndBits) >> kStackEndShift;
  if (code == 0 || !has_unwound_chains(attr)) return std::nullopt;
  return static_cast<StackEnd>(std::min<int>(code - 1, raw(StackEnd::unsupported)));
}

}  // namespace reperf
