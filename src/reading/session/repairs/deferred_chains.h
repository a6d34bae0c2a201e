#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "format/records/samples/sample.h"
#include "history/record_time.h"

namespace reperf {

/// The user parts of call chains that the kernel wrote after their samples. Any number of threads
/// may use the const members.
class DeferredChains {
 public:
  void note_sample(Tid tid, u64 cookie, Timestamp time);
  void add(Tid tid, const DeferredCallchain& chain, RecordTime moment);
  /// Ends the wait of the samples whose chains were taken before `horizon`.
  void settle(RecordTime horizon);

  /// Empty if it never came.
  [[nodiscard]] Words find(Tid tid, u64 cookie, ByteOrder order) const;

  /// When it was taken, which is when its addresses meant something: a sample inside execve has a
  /// chain in the new program. The chain must have come.
  [[nodiscard]] RecordTime moment_of(Tid tid, u64 cookie) const {
    return chains_.at({tid, cookie}).moment;
  }

  /// The time of the earliest sample that still waits for its chain.
  [[nodiscard]] std::optional<Timestamp> earliest_waiting() const;

 private:
  using Key = std::pair<Tid, u64>;

  struct Chain {
    const std::string* addresses;
    RecordTime moment;
  };

  std::set<std::string, std::less<>> distinct_chains_;
  std::map<Key, Chain> chains_;
  std::map<Key, Timestamp> waiting_;
};

}  // namespace reperf
