#include "reading/session/tallies/order_check.h"

#include "reading/session/serial_visit.h"

namespace reperf {

void find_late_samples(Session& session, const std::function<void(Timestamp, Timestamp)>& report) {
  Timestamp latest{};
  Timestamp latest_at_marker{};
  Timestamp passed{};
  session.visit_in_file_order(serial_visit(session, [&](std::span<const TimedRecord> run) {
    for (const TimedRecord& timed : run) {
      const RecordType type = session.record(timed).type;
      if (type == RecordType::finished_round) passed = std::exchange(latest_at_marker, latest);
      if (type != RecordType::sample || timed.event == nullptr) continue;
      if (timed.moment.time < passed) report(timed.moment.time, passed);
      latest = std::max(latest, timed.moment.time);
    }
  }));
}

}  // namespace reperf
