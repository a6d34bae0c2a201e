#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>
#include "symbols/binary.h"

namespace reperf {

class BinaryCatalog;

/// What one worker has found in call chains during a visit.
struct ChainCounts {
  u64 chains = 0;
  /// Those in which the frame pointers skip a caller.
  u64 with_gaps = 0;
  /// Those whose frame pointers turned false, by the id of the binary in which they did.
  std::vector<u64> cut_in;

  void add_cut(const Binary& culprit) {
    if (raw(culprit.id()) >= cut_in.size()) cut_in.resize(raw(culprit.id()) + 1);
    ++cut_in[raw(culprit.id())];
  }
};

/// Counts the chains of frame pointers that were found false. Any thread may add to it.
class ChainTally {
 public:
  void add(const ChainCounts& counts, const BinaryCatalog& binaries);
  /// The shares, the binary most to blame and the remedy; empty if there were hardly any.
  [[nodiscard]] std::string describe() const;

 private:
  std::mutex mutex_;
  u64 chains_ = 0;
  u64 with_gaps_ = 0;
  u64 cut_ = 0;
  std::map<std::string, u64> cut_in_;
};

}  // namespace reperf
