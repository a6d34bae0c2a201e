#include "capture/draining/realtime_priority.h"

#include <cerrno>

#include "base/error.h"
#include "base/strings/formatted.h"

namespace reperf {

RealtimePriority::RealtimePriority(int priority) : earlier_policy_(::sched_getscheduler(0)) {
  ::sched_getparam(0, &earlier_);
  const sched_param wanted{.sched_priority = priority};
  if (::sched_setscheduler(0, SCHED_FIFO, &wanted) == 0) return;
  const int error = errno;
  throw system_error(formatted("cannot run at real-time priority {}", priority), error,
                     "Run as root or raise 'ulimit -r', in a cgroup that has real-time runtime; or "
                     "leave out -r.");
}

RealtimePriority::~RealtimePriority() { ::sched_setscheduler(0, earlier_policy_, &earlier_); }

}  // namespace reperf
