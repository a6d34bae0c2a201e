#pragma once

#include <map>
#include <string>
#include "format/files/recording.h"
#include "format/records/samples/s390_samples.h"

namespace reperf {

/// Turns the AUX data of s390's diagnostic sampling into the records that the kernel writes for
/// basic sampling.
class S390Translator {
 public:
  S390Translator(const Recording& recording, S390GuestRule rule)
      : recording_(recording), rule_(rule) {}

  /// Entries name only their thread.
  void note_thread(Pid pid, Tid tid) { processes_[tid] = pid; }

  /// Appends a block's samples and loss. Throws Malformed.
  void translate(Bytes block, Cpu cpu, ByteWriter& out) const;

 private:
  [[nodiscard]] const RecordedEvent& event() const;

  const Recording& recording_;
  S390GuestRule rule_;
  std::map<Tid, Pid> processes_;
};

}  // namespace reperf
