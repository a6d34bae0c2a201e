// The part of Sampler that starts the reports of tasks, and describes those that exist.

#include <ctime>
#include <set>

#include "base/clock_reading.h"
#include "base/strings/formatted.h"
#include "capture/draining/native_records.h"
#include "capture/sampling/existing_state.h"
#include "capture/sampling/kernel_ticks.h"
#include "capture/sampling/sampler.h"
#include "capture/sampling/thread_counts.h"
#include "capture/sampling/thread_creation.h"
#include "capture/unwinding/twin_events.h"
#include "capture/waits/wait_watcher.h"
#include "format/records/samples/s390_samples.h"

namespace reperf {

std::vector<Task> Sampler::threads_to_describe() const {
  if (target_.is_cpu_wide()) return current_threads({.every_thread = true});
  std::vector<Task> threads = current_threads(target_);
  // Children born while we attached have inherited the events, but no record announced them.
  std::set<Pid> family;
  for (const Task& thread : threads) family.insert(thread.pid);
  for (const Pid pid : list_processes()) {
    if (std::ranges::binary_search(earlier_processes_, pid)) continue;
    const auto status = read_task_status(main_thread(pid));
    if (!status || !family.contains(status->parent) || !family.insert(pid).second) continue;
    for (const Task thread : list_threads(pid)) threads.push_back(thread);
  }
  std::sort(threads.begin(), threads.end());
  return threads;
}

void Sampler::enable_tracking() {
  const auto tracks = [](const EventSpec& event) { return event.attr.has(AttrFlag::task); };
  grid_.set_enabled(true, tracks);
  if (!duplicates_) return;
  // Threads are being born, and one may have copied its events just before they went on.
  await_thread_creation(current_threads(target_), options_.jobs, Clock::now() + kLongestBirth);
  grid_.set_enabled(true, tracks);
}

std::string Sampler::start_tracking() {
  // The first event may be the one that tracks, and then starts to sample here.
  if (twins_ && !target_.is_command() && tracker_ == Tracker::none)
    twins_->set_enabled(true, every_event);
  if (!target_.is_command()) enable_tracking();
  const std::string trailer = blank_trailer(events_);
  ByteWriter out;
  if (uses_aux_area(specs()[0].attr))
    encode_record(out, RecordType::auxtrace_info, 0, [&] { out.write_all(kS390AuxKind, u32{0}); });
  if (waits_ && waits_->plan().wall) {
    for (u8 mark = 0; mark < kMarkCount; ++mark) describe_mark(out, Mark{mark}, trailer);
  }
  if (observes_kernel() && events_.tracks(AttrFlag::mmap))
    describe_kernel(out, modules_, synthesis_.bpf_programs, trailer);
  if (target_.is_command()) {
    describe_held_command(out, grid_.threads()[0].pid, trailer);
    if (kernel_ticks_) kernel_ticks_->start(grid_.threads(), 1, out);
    if (waits_)
      waits_->start(grid_.threads(),
                    events_[waits_->events().switches].attr.has(AttrFlag::enable_on_exec));
  } else {
    const std::vector<Task> threads = threads_to_describe();
    describe_tasks(out, threads, {Pid{0}, Tid{0}, {}, {}, {}, Cpu{0}});
    if (kernel_ticks_) kernel_ticks_->start(threads, options_.jobs, out);
    if (waits_) waits_->start(threads, false);
  }

  if (synthesis_.cgroups && events_.tracks(AttrFlag::cgroup)) describe_cgroups(out, trailer);
  return out.bytes();
}

/// A stamp without a time is for the start, when the tasks are new to the recording.
void Sampler::describe_tasks(ByteWriter& out, const std::vector<Task>& threads, Stamp stamp) const {
  if (!synthesis_.tasks) return;
  const TaskDetails details{.code_mappings = synthesis_.mappings && events_.tracks(AttrFlag::mmap),
                            .data_mappings = events_.tracks(AttrFlag::mmap_data),
                            .namespaces = events_.tracks(AttrFlag::namespaces),
                            .build_ids = events_.tracks(AttrFlag::build_id),
                            .forks = stamp.time == Timestamp{},
                            .maps_timeout = synthesis_.maps_timeout};
  ByteWriter trailer;
  events_.front().layout.encode_trailer(trailer, stamp);
  const size_t cut_short = describe_threads(
      out, threads, details, synthesis_.jobs.value_or(options_.jobs), trailer.bytes());
  if (cut_short == 0 || !options_.opening.warn) return;
  options_.opening.warn(
      formatted("Some code will have no names, since reading the mappings of {} {} took too long. "
                "Raise --proc-map-timeout, or leave it out.",
                cut_short, cut_short == 1 ? "process" : "processes"));
}

std::string Sampler::describe_living_tasks() const {
  ByteWriter out;
  describe_tasks(
      out, target_.is_command() ? list_threads(grid_.threads()[0].pid) : threads_to_describe(),
      {Pid{0}, Tid{0}, record_time_now(events_), {}, {}, Cpu{0}});
  return out.bytes();
}

std::string Sampler::read_thread_counts() const {
  ByteWriter out;
  if (thread_counts_) thread_counts_->write_rest(out, record_time_now(events_));
  return out.bytes();
}

}  // namespace reperf
