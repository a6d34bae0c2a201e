#pragma once

#include <span>
#include <vector>
#include "analysis/spans/span_rules.h"
#include "analysis/spans/span_table.h"
#include "reading/session/session.h"

namespace reperf {

/// Which threads' pairs are wanted. An empty list allows all.
struct SpanFilter {
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::optional<Vcpu> vcpu;
};

/// All that pairing needs of a record.
struct SpanMark {
  Timestamp time;
  u64 key;
  Pid pid;
  Tid tid;
  Cpu cpu;
  Vcpu vcpu;
  u8 namer;
  SpanAction action;
};

/// The number in a vCPU thread's name, as QEMU, Firecracker, Cloud Hypervisor, crosvm and kvmtool
/// write it.
Vcpu vcpu_in_name(std::string_view thread_name);

/// Turns records into marks. Any number of threads may use it.
class MarkReader {
 public:
  /// With `wants_vcpus`, a tracepoint that does not name its vCPU gets it from the thread's name.
  MarkReader(const Session& session, const SpanRules& rules, const SpanFilter& filter,
             bool wants_vcpus)
      : session_(session), rules_(rules), filter_(filter), wants_vcpus_(wants_vcpus) {}

  /// The filter. It looks at a field or two, so that the rest is neither sorted nor decoded.
  [[nodiscard]] RecordChoice choice() const;
  void read(std::span<const TimedRecord> records, std::vector<SpanMark>& marks) const;

 private:
  /// Null if the event takes no part.
  [[nodiscard]] const SpanRule* rule_for(const RecordedEvent& event) const;
  /// With the byte order as a constant, no field has to test it. Returns the number of marks.
  template <ByteOrder kOrder>
  size_t read_in(std::span<const TimedRecord> records, SpanMark* marks) const;
  /// Returns whether the record gives a mark.
  bool read_other(const TimedRecord& timed, SpanMark& mark) const;

  const Session& session_;
  const SpanRules& rules_;
  const SpanFilter& filter_;
  bool wants_vcpus_;
};

}  // namespace reperf
