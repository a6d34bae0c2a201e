#include "capture/draining/drain_threads.h"

#include "kernel/machine/time_slice.h"
#include "kernel/machine/topology.h"

namespace reperf {
DrainThreads::DrainThreads(std::vector<RingSet> groups, BatchQueue& queue, Deliver deliver,
                           const Doorbell& bell, bool stay_near_rings)
    : queue_(queue),
      deliver_(std::move(deliver)),
      bell_(bell),
      stay_near_rings_(stay_near_rings),
      running_(groups.size()) {
  for (RingSet& rings : groups) groups_.emplace_back(std::move(rings));
  try {
    for (Group& group : groups_) threads_.emplace_back([this, &group] { follow(group); });
  } catch (const std::system_error&) {
    stop_.ring();
    throw;
  }
}

void DrainThreads::drain(Group& group) {
  const std::scoped_lock lock(group.mutex);
  Batch batch{queue_.spare()};
  group.rings.drain_into(batch.records);
  group.rings.drain_aux_into(batch.aux);
  const size_t size = batch.size();
  bytes_in_round_ += size;
  size > 0 ? deliver_(std::move(batch)) : queue_.recycle(std::move(batch.records));
}

bool DrainThreads::drain_all() {
  for (Group& group : groups_) drain(group);
  return bytes_in_round_.exchange(0) > 0;
}

bool DrainThreads::may_have_dropped() {
  return std::any_of(groups_.begin(), groups_.end(), [](Group& group) {
    const std::scoped_lock lock(group.mutex);
    return group.rings.may_have_dropped();
  });
}

void DrainThreads::follow(Group& group) {
  // Readers hold a round or two in memory.
  constexpr u64 kLargestRound = 32 * kMiB;
  if (const CpuList cpus = group.rings.cpus(); cpus.size() == 1 || stay_near_rings_)
    confine_thread_to(cpus);
  const ShortTimeSlice prompt;
  std::vector<pollfd> watched;
  while (!group.rings.exhausted()) {
    watched.clear();
    group.rings.add_to(watched);
    watched.push_back({stop_.fd(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), -1);
    if (watched.back().revents != 0) return;
    ++wakeups_;
    std::span<const pollfd> results = watched;
    group.rings.note_poll_results(results);
    drain(group);
    if (bytes_in_round_ > kLargestRound) bell_.ring();
  }
  --running_;
  bell_.ring();
}

}  // namespace reperf
