#include "capture/draining/own_samples.h"

#include <unistd.h>

#include "base/strings/formatted.h"
#include "capture/draining/native_records.h"

namespace reperf {

std::string own_samples_filter() { return formatted("(common_pid != {})", ::getpid()); }

void drop_own_samples(RingSet& rings, const EventSpecs& specs, const EventList& events) {
  const std::string filter = own_samples_filter();
  std::vector<bool> filtered;
  for (const EventSpec& spec : specs)
    filtered.push_back(spec.filter.find(filter) != std::string::npos);
  if (std::find(filtered.begin(), filtered.end(), true) == filtered.end()) return;

  const auto is_own = [&events, filtered, own = Pid{::getpid()}](const Record& record, size_t) {
    const RecordedEvent* event = sampled_event(record, events);
    return event != nullptr && filtered[raw(event->index)] && event->layout.pid_of(record) == own;
  };
  rings.wrap_drains([is_own]() -> DrainWrapper {
    return [is_own](std::string& records, const std::function<void()>& drain) {
      const size_t first = records.size();
      drain();
      erase_records_if(records, is_own, first);
    };
  });
}

}  // namespace reperf
