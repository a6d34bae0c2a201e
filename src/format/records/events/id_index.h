#pragma once

#include <map>
#include <optional>

#include "format/records/guests/guest_identity.h"
#include "format/records/record.h"

namespace reperf {

struct GuestOrigin {
  Pid monitor = Pid::none;
  std::optional<VcpuId> vcpu;
};

/// For the events that were recorded inside a guest, and that `perf inject --guest-data` has merged
/// into the host's file. Their records have the guest's process ids.
using GuestOrigins = std::map<EventId, GuestOrigin>;

/// Takes in a PERF_RECORD_ID_INDEX. Throws Malformed.
void add_guest_origins(const Record& record, GuestOrigins& origins);

}  // namespace reperf
