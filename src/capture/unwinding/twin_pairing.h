#pragma once

#include <absl/container/flat_hash_map.h>
#include "capture/unwinding/twin_events.h"

namespace reperf {

/// Finds the copy that a twin took for each sample, a round at a time.
class TwinPairing {
 public:
  /// The arguments must outlive it.
  TwinPairing(const TwinEvents& twins, const EventList& events) : twins_(twins), events_(events) {}

  /// `copies` were drained after `records`. Returns whether any sample has one.
  bool pair(Bytes records, std::string copies);
  /// Gives the sample at that place in the records its registers and stack, if it has a copy.
  void complete(const Record& record, Sample& sample) const;

 private:
  const TwinEvents& twins_;
  const EventList& events_;
  /// The copies that the last round left unpaired, and then this round's.
  std::string copies_;
  /// The copies whose samples may still come.
  std::string left_;
  absl::flat_hash_map<const char*, Record> copy_of_sample_;
};

}  // namespace reperf
