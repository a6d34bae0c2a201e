#include "reading/samples/guest_origin.h"

#include "format/records/guests/vcpu_names.h"

namespace reperf {

GuestOrigin origin_of(const Session& session, const Stamp& stamp, CpuMode mode,
                      const TaskView& task) {
  const auto injected = session.guest_origins().find(stamp.id);
  if (injected != session.guest_origins().end()) return injected->second;
  if (!is_guest(mode)) return {};
  // The name comes first, as in reports.
  const auto named = vcpu_in_thread_name(session.history().name(task.comm));
  return {stamp.pid, named ? named : session.guests().vcpu_of(stamp.tid)};
}

}  // namespace reperf
