#include "reading/session/repairs/call_stitcher.h"

#include "base/strings/formatted.h"
#include "format/files/features/machine_layout.h"
#include "format/records/samples/branches.h"

namespace reperf {
namespace {

constexpr size_t kMostStitchedCalls = 1024;

bool has_slots_of_calls(const RecordedEvent& event) {
  constexpr u64 kNeeded = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_HW_INDEX;
  return event.attr.samples(PERF_SAMPLE_BRANCH_STACK) &&
         (event.attr.branch_sample_type & kNeeded) == kNeeded;
}

}  // namespace

CallStitcher::CallStitcher(const Recording& recording)
    : ring_size_(recorded_capability(recording.features, "branches")) {
  if (ring_size_ > 0 && std::ranges::any_of(recording.events, has_slots_of_calls)) return;
  throw Error(formatted("'{}' has no LBR call stacks that can be stitched", recording.name),
              "Leave out --stitch-lbr, or record with --call-graph lbr, on Linux 5.7 or later.");
}

void CallStitcher::note(const RecordedEvent& event, const Record& record, RecordTime moment) {
  if (!has_slots_of_calls(event)) return;
  Sample sample;
  event.layout.decode_head(record, sample);
  event.layout.decode_tail(record, sample);
  if (count_branches(sample) == 0 || count_branches(sample) > ring_size_ ||
      sample.branch_hw_index >= ring_size_)
    return;
  Stack& stack = queued_[moment] = Stack{sample.tid, sample.branch_hw_index};
  for (size_t index = 0; index < count_branches(sample); ++index) {
    const Branch call = branch_of(sample, index, record.order);
    stack.calls.emplace_back(call.from, call.to);
  }
}

void CallStitcher::stitch(Stack& stack, const Stack& before) const {
  // Each older call lies one slot lower.
  const u64 outermost_slot = stack.slot + ring_size_ - (stack.calls.size() - 1);
  const u64 same = (before.slot + 2 * ring_size_ - outermost_slot) % ring_size_;
  if (same >= before.calls.size() || before.calls[same] != stack.calls.back()) return;
  for (size_t index = same + 1; index < before.calls.size(); ++index)
    stack.lost.push_back(before.calls[index].first);
  stack.lost.insert(stack.lost.end(), before.lost.begin(), before.lost.end());
  stack.lost.resize(std::min(stack.lost.size(), kMostStitchedCalls));
}

void CallStitcher::advance(RecordTime horizon) {
  while (!queued_.empty() && queued_.begin()->first < horizon) {
    auto next = queued_.extract(queued_.begin());
    Stack& stack = next.mapped();
    Stack& latest = latest_[stack.tid];
    stitch(stack, latest);
    if (!stack.lost.empty()) lost_.emplace(next.key(), stack.lost);
    latest = std::move(stack);
  }
}

std::span<const Address> CallStitcher::lost_calls(RecordTime sample) const {
  const auto found = lost_.find(sample);
  return found != lost_.end() ? std::span(found->second) : std::span<const Address>();
}

}  // namespace reperf
