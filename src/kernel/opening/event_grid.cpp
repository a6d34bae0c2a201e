#include "kernel/opening/event_grid.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cassert>
#include <cerrno>

#include "base/threads/parallel.h"
#include "kernel/events/event_groups.h"
#include "kernel/machine/mounts.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

/// Below this, starting threads costs more than they save.
constexpr size_t kMinCellsForWorkers = 512;
constexpr size_t kCellsPerRange = 128;
/// Moving to a CPU costs about as much as a few interrupts to it.
constexpr size_t kMinEventsForPinning = 4;

}  // namespace

int open_kernel_event(const OpenRequest& request) {
  ByteWriter attr;
  encode_attr(attr, request.attr);
  // The kernel writes its own size back if ours is too large.
  std::string writable = attr.bytes();
  const unsigned long flags = PERF_FLAG_FD_CLOEXEC | (request.cgroup ? PERF_FLAG_PID_CGROUP : 0);
  const long fd = ::syscall(SYS_perf_event_open, writable.data(), request.target, raw(request.cpu),
                            request.group_fd, flags);
  return fd >= 0 ? static_cast<int>(fd) : -errno;
}

EventSpec user_dummy_event() {
  EventSpec event{.name = "dummy:u",
                  .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
  for (const AttrFlag flag : {AttrFlag::exclude_kernel, AttrFlag::exclude_hv}) event.attr.set(flag);
  return event;
}

EventGrid::EventGrid(EventSpecs events, CpuList cpus, const std::vector<Task>& threads,
                     unsigned jobs)
    : events_(std::move(events)),
      cpus_(std::move(cpus)),
      jobs_(jobs),
      dropped_events_(events_.size()),
      dropped_cpus_(cpus_.size()) {
  std::optional<CgroupTree> tree;
  for (size_t index = 0; index < events_.size(); ++index) {
    const EventSpec& event = events_[index];
    dropped_events_[index] = event.tool != ToolEvent::none;
    if (event.cgroup.empty() || cgroups_.contains(event.cgroup)) continue;
    if (!tree) tree.emplace();
    cgroups_[event.cgroup] = tree->open(event.cgroup);
  }
  add_threads(threads);
}

EventGrid::~EventGrid() {
  for_each_range([this](size_t first, size_t end) {
    // Close members before their leader, or the kernel reschedules each as a group of its own.
    while (end > first) fds_[--end].reset();
  });
}

void EventGrid::add_threads(const std::vector<Task>& more) {
  threads_.insert(threads_.end(), more.begin(), more.end());
  live_threads_ += more.size();
  dropped_threads_.resize(threads_.size());
  fds_.resize(threads_.size() * cells_per_thread());
}

bool EventGrid::wanted(Cell cell) const {
  if (dropped_events_[cell.event] || dropped_cpus_[cell.cpu]) return false;
  if (events_[cell.event].beyond_target ? cell.thread != 0 : dropped_threads_[cell.thread])
    return false;
  const std::optional<CpuList>& served = events_[cell.event].cpus;
  return !served || cpus_[cell.cpu] == Cpu::any || contains(*served, cpus_[cell.cpu]);
}

size_t EventGrid::leader_of(size_t event) const {
  size_t leader = event;
  while (event > 0 && events_[event].follows_leader) {
    if (!dropped_events_[--event]) leader = event;
  }
  return leader;
}

OpenRequest EventGrid::request_for(Cell cell, const EventAttr& attr, int group_fd) const {
  const EventSpec& event = events_[cell.event];
  const bool cgroup = !event.cgroup.empty();
  const Tid tid = event.beyond_target ? Tid::none : threads_[cell.thread].tid;
  return {attr, cgroup ? cgroups_.at(event.cgroup).get() : raw(tid), cpus_[cell.cpu], group_fd,
          cgroup};
}

std::optional<OpenFailure> EventGrid::open_range(size_t first, size_t end,
                                                 const EventOpener& opener) {
  assert(first <= end && end <= size());
  for (size_t at = first; at < end; ++at) {
    const Cell place = cell(at);
    if (fds_[at] || !wanted(place)) continue;
    const int group_fd = fd(position({place.thread, place.cpu, leader_of(place.event)}));
    // The leader's PMU does not serve this CPU, so the member cannot be opened here either.
    if (group_fd < 0 && leader_of(place.event) != place.event) continue;
    // Members are opened enabled: they count only while their leader does.
    EventAttr attr = attr_to_open(events_[place.event]);
    attr.set(AttrFlag::disabled, group_fd < 0);
    if (group_fd >= 0) attr.set(AttrFlag::enable_on_exec, false);
    const int result = opener(request_for(place, attr, group_fd));
    if (result < 0) return OpenFailure{at, -result};
    fds_[at].reset(result);
  }
  return std::nullopt;
}

void EventGrid::for_each_range(const std::function<void(size_t, size_t)>& work) const {
  if (fds_.empty()) return;
  // The kernel locks per thread for a thread's events, and per CPU for the others.
  const bool by_cpu = threads_[0].tid == Tid::none;
  const size_t step = by_cpu ? events_.size() : round_up(kCellsPerRange, cells_per_thread());
  const bool pinned = moves_to_cpus_ && by_cpu && events_.size() >= kMinEventsForPinning;
  const unsigned jobs = size() >= kMinCellsForWorkers ? jobs_ : 1;
  if (!pinned) {
    parallel_for((size() + step - 1) / step, jobs, [&](size_t range, unsigned) {
      work(range * step, std::min(size(), (range + 1) * step));
    });
    return;
  }
  ScopedAffinity caller;
  parallel_for(cpus_.size(), jobs, [&](size_t cpu, unsigned worker) {
    // Other workers end with the loop, so only the caller needs its affinity back.
    worker == 0 ? caller.move_to(cpus_[cpu]) : move_thread_to(cpus_[cpu]);
    work(cpu * step, (cpu + 1) * step);
  });
}

std::vector<EventId> EventGrid::read_ids() const {
  std::vector<EventId> ids(size());
  for_each_range([&](size_t first, size_t end) {
    for (size_t at = first; at < end; ++at) {
      if (fd(at) >= 0 && ::ioctl(fd(at), PERF_EVENT_IOC_ID, &ids[at]) != 0)
        throw system_error("cannot learn an event's id", errno);
    }
  });
  return ids;
}

void EventGrid::close_group(Cell cell) {
  const GroupRange group = group_of(events_, cell.event);
  for (size_t event = group.end; event > group.leader;)
    fds_[position({cell.thread, cell.cpu, --event})].reset();
}

void EventGrid::close_group_everywhere(size_t event) {
  for (size_t at = event; at < size(); at += events_.size()) close_group(cell(at));
}

void EventGrid::replace_event(size_t event, EventSpec changed) {
  close_group_everywhere(event);
  events_[event] = std::move(changed);
}

void EventGrid::ungroup(size_t event) {
  close_group_everywhere(event);
  const GroupRange group = group_of(events_, event);
  for (size_t member = group.leader; member < group.end; ++member) {
    events_[member].follows_leader = needs_its_leader(events_, member);
    events_[member].weak_group = false;
    // It now leads a group, and must be switched on as the leader would have been.
    events_[member].attr.set(AttrFlag::enable_on_exec,
                             events_[group.leader].attr.has(AttrFlag::enable_on_exec));
  }
}

void EventGrid::drop_event(size_t event) {
  close_group_everywhere(event);
  dropped_events_[event] = true;
}

void EventGrid::drop_thread(size_t thread) {
  if (!dropped_threads_[thread]) --live_threads_;
  dropped_threads_[thread] = true;
  for (size_t at = position({thread + 1, 0, 0}); at > position({thread, 0, 0});) {
    if (!events_[cell(--at).event].beyond_target) fds_[at].reset();
  }
}

void EventGrid::drop_cpu(size_t cpu) {
  dropped_cpus_[cpu] = true;
  for (size_t thread = 0; thread < threads_.size(); ++thread) {
    for (size_t event = events_.size(); event > 0;) fds_[position({thread, cpu, --event})].reset();
  }
}

void EventGrid::set_enabled(bool enabled,
                            const std::function<bool(const EventSpec&)>& selected) const {
  std::vector<bool> switched(events_.size());
  for (size_t event = 0; event < events_.size(); ++event)
    switched[event] = leader_of(event) == event && selected(events_[event]);
  if (std::find(switched.begin(), switched.end(), true) == switched.end()) return;
  for_each_range([&](size_t first, size_t end) {
    for (size_t at = first; at < end; ++at) {
      if (fds_[at] && switched[cell(at).event])
        ::ioctl(fd(at), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
  });
}

}  // namespace reperf
