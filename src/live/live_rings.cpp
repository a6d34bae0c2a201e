#include "live/live_rings.h"

#include <numeric>

namespace reperf {

LiveRings::LiveRings(Sampler& sampler, const Recording& capture, unsigned jobs)
    : sampler_(sampler), queue_(sampler.events(), BatchQueue::kDefaultCapacity) {
  if (sampler.unwinds()) unwinder_.emplace(sampler, capture, jobs);
  if (TwinEvents* twins = sampler.twins()) twins->drain_in_background();
  if (!sampler.carries_copies()) return;
  threads_.emplace(
      sampler.rings().split(copying_group_of), queue_,
      [this](Batch batch) { queue_.push(std::move(batch)); }, bell_);
}

std::string LiveRings::start_tracking() {
  std::string existing = sampler_.start_tracking();
  if (supply_tasks_) supply_tasks_(existing);
  if (unwinder_) unwinder_->observe(existing);
  return existing;
}

void LiveRings::add_to(std::vector<pollfd>& watched) const {
  if (!supply_tasks_) sampler_.task_rings().add_to(watched);
  sampler_.add_rings_to(watched);

  watched.push_back({bell_.fd(), POLLIN, 0});
}

bool LiveRings::note_poll_results(std::span<const pollfd>& results) {
  const bool has_tasks = !supply_tasks_ && sampler_.task_rings().note_poll_results(results);
  const bool has_samples = sampler_.rings().note_poll_results(results);

  const bool was_rung = results.front().revents != 0 && bell_.answer();
  results = results.subspan(1);
  return has_tasks || has_samples || was_rung;
}

bool LiveRings::exhausted() const {
  return threads_ ? threads_->exhausted() : sampler_.rings().exhausted();
}

void LiveRings::drain(std::string& records, bool ends_interval) {
  if (!unwinder_ && !supply_tasks_) return sampler_.drain(records);
  Batch round{.ends_file = ends_interval, .drained_after = sampler_.round_time()};
  sampler_.rings().drain_into(round.records);
  if (threads_) threads_->drain_all();
  // The threads go on delivering, so a batch of our own marks where the round ends.
  queue_.push({.ends_round = true});
  for (auto batch = queue_.pop(); batch && !batch->ends_round; batch = queue_.pop()) {
    round.records.append(batch->records);
    queue_.recycle(std::move(batch->records));
  }
  supply_tasks_ ? supply_tasks_(round.records) : sampler_.task_rings().drain_into(round.records);
  if (TwinEvents* twins = sampler_.twins()) twins->drain_into(round.copies);
  sampler_.remove_duplicates(round.records);
  if (unwinder_) unwinder_->unwind(round);
  records.append(round.records);
}

u64 LiveRings::count_losses() {
  const std::vector<u64> in_rings = sampler_.read_losses(threads_ && threads_->may_have_dropped());
  const std::vector<u64> in_queue = queue_.dropped();
  return std::reduce(in_rings.begin(), in_rings.end()) +
         std::reduce(in_queue.begin(), in_queue.end());
}

std::string LiveRings::call_graph_note() const {
  return unwinder_ && sampler_.call_graph_note().empty() ? unwinder_->note()
                                                         : sampler_.call_graph_note();
}

}  // namespace reperf
