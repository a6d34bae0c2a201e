#pragma once

#include <span>
#include <vector>
#include "analysis/pair_rules.h"
#include "analysis/pair_table.h"
#include "analysis/session.h"

namespace reperf {

/// Which threads' pairs are wanted. An empty list allows all.
struct PairFilter {
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::optional<Vcpu> vcpu;
};

/// All that pairing needs of a record.
struct PairMark {
  Timestamp time;
  u64 key;
  Pid pid;
  Tid tid;
  Cpu cpu;
  Vcpu vcpu;
  u8 namer;
  PairAction action;
};

/// The number in a vCPU thread's name, as QEMU, Firecracker, Cloud Hypervisor, crosvm and kvmtool
/// write it.
Vcpu vcpu_in_name(std::string_view thread_name);

/// Turns records into marks. Any number of threads may use it.
class MarkReader {
 public:
  /// With `wants_vcpus`, a tracepoint that does not name its vCPU gets it from the thread's name.
  MarkReader(const Session& session, const PairRules& rules, const PairFilter& filter,
             bool wants_vcpus)
      : session_(session), rules_(rules), filter_(filter), wants_vcpus_(wants_vcpus) {}

  /// The filter. It looks at a field or two, so that the rest is neither sorted nor decoded.
  [[nodiscard]] RecordChoice choice() const;
  void read(std::span<const TimedRecord> records, std::vector<PairMark>& marks) const;

 private:
  /// Null if the event takes no part.
  [[nodiscard]] const PairRule* rule_for(const RecordedEvent& event) const;
  /// With the byte order as a constant, no field has to test it. Returns the number of marks.
  template <ByteOrder kOrder>
  size_t read_in(std::span<const TimedRecord> records, PairMark* marks) const;
  /// Returns whether the record gives a mark.
  bool read_other(const TimedRecord& timed, PairMark& mark) const;

  const Session& session_;
  const PairRules& rules_;
  const PairFilter& filter_;
  bool wants_vcpus_;
};

}  // namespace reperf
