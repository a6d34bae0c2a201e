#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "format/records/record.h"

namespace reperf {

struct EventCounts {
  u64 samples = 0;
  u64 lost_samples = 0;
};

/// What a pass over the records has seen.
struct RecordCounts {
  /// By record type; types that we do not know count as type 0.
  std::array<u64, kRecordTypeLimit> of_type{};
  /// By event index.
  std::vector<EventCounts> of_event;
  /// Samples whose id belongs to no event.
  u64 stray_samples = 0;
  u64 guest_samples = 0;
  /// Records dropped by full buffers, according to LOST records.
  u64 lost_in_buffers = 0;
  /// The same drops, as the recorder read them from its events when it ended.
  u64 lost_by_final_count = 0;
  /// Samples that the hardware discarded.
  u64 lost_in_hardware = 0;

  /// The bytes of records that the data ends inside of.
  u64 partial_bytes = 0;
  u64 hardware_trace_bytes = 0;

  void add(RecordType type) {
    ++of_type[type == RecordType::sample || !record_type_name(type).empty() ? raw(type) : 0];
  }

  [[nodiscard]] u64 throttles() const { return (*this)[RecordType::throttle]; }
  [[nodiscard]] u64 unknown() const { return of_type[0]; }
  [[nodiscard]] u64 operator[](RecordType type) const { return of_type[raw(type)]; }
  /// A buffer that lost its last records never got to report that, but the recorder's totals do.
  [[nodiscard]] bool lost_at_end() const { return lost_by_final_count > lost_in_buffers; }
  [[nodiscard]] u64 lost() const {
    return std::max(lost_in_buffers, lost_by_final_count) + lost_in_hardware;
  }
};

}  // namespace reperf
