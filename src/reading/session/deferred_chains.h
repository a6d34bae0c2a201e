#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "format/records/sample.h"

namespace reperf {

/// The user parts of call chains that the kernel wrote after their samples. Any number of threads
/// may use the const members.
class DeferredChains {
 public:
  void note_sample(Tid tid, u64 cookie, Timestamp time);
  void add(Tid tid, const DeferredCallchain& chain);

  /// Empty if it never came.
  [[nodiscard]] Words find(Tid tid, u64 cookie, ByteOrder order) const;

  /// The time of the earliest sample that still waits for its chain.
  [[nodiscard]] std::optional<Timestamp> earliest_waiting() const;

 private:
  using Key = std::pair<Tid, u64>;

  std::set<std::string, std::less<>> distinct_chains_;
  std::map<Key, const std::string*> chains_;
  std::map<Key, Timestamp> waiting_;
};

}  // namespace reperf
