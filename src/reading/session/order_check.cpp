#include "reading/session/order_check.h"

namespace reperf {

void find_late_samples(Session& session, const std::function<void(Timestamp, Timestamp)>& report) {
  Timestamp latest{};
  Timestamp latest_at_marker{};
  Timestamp passed{};
  // The records last until their run is finished, and runs are finished in order.
  std::vector<std::span<const TimedRecord>> runs(session.jobs());
  const auto finish = [&](unsigned worker) {
    for (const TimedRecord& timed : runs[worker]) {
      const RecordType type = session.record(timed).type;
      if (type == RecordType::finished_round) passed = std::exchange(latest_at_marker, latest);
      if (type != RecordType::sample || timed.event == nullptr) continue;
      if (timed.moment.time < passed) report(timed.moment.time, passed);
      latest = std::max(latest, timed.moment.time);
    }
  };
  session.visit_in_file_order(
      {[] {},
       [&](std::span<const TimedRecord> records, unsigned worker) { runs[worker] = records; },
       finish});
}

}  // namespace reperf
