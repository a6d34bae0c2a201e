#pragma once

#include <string>
#include <vector>
#include "format/event_spec.h"

namespace reperf {

// An automatic call graph (plain -g) starts as one of frame pointers, and gains a copy of the stack
// where that cannot cost a sample. A copy takes its full size in the ring, however little of it the
// stack fills, so the rate decides:
//
//   - An event with a known rate carries the copy itself, as large as its ring allows.
//   - One that fires as often as the program likes, such as a tracepoint, gets a twin: a second
//     event that takes the copies into rings of their own, and may lose them or be paused.

/// A compiler's stacks are nearly all smaller, or else larger than the most that the kernel copies.
constexpr u32 kUsualStackCopy = 32 * kKiB;

struct CopyPlan {
  /// By event, the size of the copy in its own samples, or 0.
  std::vector<u32> own_copies;
  /// The events that need twins.
  std::vector<size_t> twinned;
  /// Says which events make do with less, why, and the remedy; empty if none does.
  std::string note;
};

/// The size of the event's copies if there is room for them.
u32 wanted_copy(const EventSpec& event);
/// The bytes a second that the events' own copies would then take in a busy CPU's ring.
u64 wanted_copy_rate(const EventSpecs& events);
/// `user_chose_ring` only words the note.
CopyPlan plan_stack_copies(const EventSpecs& events, u64 ring_size, bool user_chose_ring);
/// Makes the event's samples hold the registers and a copy of that size.
void add_stack_copy(EventAttr& attr, u32 size);
/// Undoes that, given the attribute as it was before.
void remove_stack_copy(EventAttr& attr, const EventAttr& planned);

}  // namespace reperf
