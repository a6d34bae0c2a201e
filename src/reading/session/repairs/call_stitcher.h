#pragma once

#include <map>
#include <span>
#include <vector>

#include "format/files/recording.h"
#include "format/records/samples/sample.h"
#include "history/record_time.h"

namespace reperf {

/// Lengthens the call stacks of Intel's last branch records (perf's --stitch-lbr).
///
/// The hardware keeps its 16 or 32 calls in a ring, so a deeper stack overwrites its own root. If a
/// sample's outermost call lay in the same slot in the thread's sample before, then the calls
/// beyond that one are probably still on the stack:
///
///     before:  e d c | b a        now:  g f d c        stitched:  g f d c b a
///
/// Any number of threads may use `lost_calls` while none uses the others.
class CallStitcher {
 public:
  /// Throws if the recording lacks such stacks, or does not say where they lay in the ring.
  explicit CallStitcher(const Recording& recording);

  /// Takes the samples of all events, in any order.
  void note(const RecordedEvent& event, const Record& record, RecordTime moment);
  /// Settles the samples before `horizon`.
  void advance(RecordTime horizon);
  void forget_before(RecordTime moment) { lost_.erase(lost_.begin(), lost_.lower_bound(moment)); }

  /// The addresses of the calls beyond a sample's own, innermost first.
  [[nodiscard]] std::span<const Address> lost_calls(RecordTime sample) const;

 private:
  struct Stack {
    Tid tid = Tid::none;
    /// Of the first call.
    u64 slot = 0;
    /// The source and target of each, innermost first.
    std::vector<std::pair<Address, Address>> calls;
    std::vector<Address> lost;
  };

  void stitch(Stack& stack, const Stack& before) const;

  u64 ring_size_;
  std::map<RecordTime, Stack> queued_;
  std::map<Tid, Stack> latest_;
  std::map<RecordTime, std::vector<Address>> lost_;
};

}  // namespace reperf
