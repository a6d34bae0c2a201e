#include "capture/sampler.h"

#include <sys/ioctl.h>

#include <atomic>
#include <cerrno>
#include <set>

#include "capture/counters.h"
#include "capture/duplicate_filter.h"
#include "capture/existing_state.h"

namespace reperf {
namespace {

/// Under constant churn every look finds new threads. But only those born of a thread that had no
/// events yet matter, and each round leaves that gap open for a fraction of the one before.
constexpr int kMaxAdoptionRounds = 4;

template <class T>
std::vector<T> difference(const std::vector<T>& sorted, const std::vector<T>& sorted_known) {
  std::vector<T> rest;
  std::set_difference(sorted.begin(), sorted.end(), sorted_known.begin(), sorted_known.end(),
                      std::back_inserter(rest));
  return rest;
}

}  // namespace

Sampler::Sampler(SamplingPlan plan, const Target& target, Pid command,
                 const SamplerOptions& options)
    : target_(target),
      options_(options),
      has_tracker_(plan.has_tracker),
      earlier_processes_(target.names_tasks() ? list_processes() : std::vector<Pid>()),
      grid_(std::move(plan.events), std::move(plan.cpus), grid_threads(target, command),
            options.jobs),
      rings_(options.pages) {
  options_.opening.purpose = Purpose::sampling;
  options_.opening.threads_optional = target.has_optional_threads();
  open_grid(grid_, options_.opening);
  if (target.names_tasks() && specs()[0].attr.has(AttrFlag::inherit)) adopt_late_threads();
  rings_.connect(grid_);
  list_events();
}

Sampler::~Sampler() = default;

void Sampler::adopt_late_threads() {
  for (int round = 0; round < kMaxAdoptionRounds; ++round) {
    std::vector<Task> known = grid_.threads();
    std::sort(known.begin(), known.end());
    const std::vector<Task> late = difference(current_threads(target_), known);
    if (late.empty()) return;
    if (!duplicates_) duplicates_ = std::make_unique<DuplicateFilter>(events_);
    grid_.add_threads(late);
    open_grid(grid_, options_.opening);
  }
}

void Sampler::list_events() {
  ids_.resize(grid_.size());
  grid_.for_each_range([&](size_t first, size_t end) {
    for (size_t at = first; at < end; ++at) {
      if (grid_.fd(at) >= 0 && ::ioctl(grid_.fd(at), PERF_EVENT_IOC_ID, &ids_[at]) != 0)
        throw system_error("cannot learn an event's id", errno);
    }
  });
  u32 attr_size = 0;
  for (const EventSpec& event : specs()) attr_size = std::max(attr_size, event.attr.size);
  for (const EventSpec& event : specs()) {
    EventAttr attr = event.attr;
    attr.size = attr_size;
    events_.add(RecordedEvent(attr, event.name, {}));
  }
  for (size_t at = 0; at < grid_.size(); ++at) {
    if (grid_.fd(at) < 0) continue;
    events_.add_id(EventIndex{static_cast<u32>(grid_.cell(at).event)}, ids_[at]);
    if (duplicates_)
      duplicates_->add_source(ids_[at], static_cast<u32>(at % grid_.cells_per_thread()));
  }
}

bool Sampler::observes_kernel() const {
  return std::any_of(specs().begin(), specs().end(), [&](const EventSpec& event) {
    return !is_tracker(event) && !event.attr.has(AttrFlag::exclude_kernel);
  });
}

std::vector<Task> Sampler::threads_to_describe() const {
  if (target_.is_cpu_wide()) return current_threads({.every_thread = true});
  std::vector<Task> threads = current_threads(target_);
  // Children born while we attached have inherited the events, but no record announced them.
  std::set<Pid> family;
  for (const Task& thread : threads) family.insert(thread.pid);
  for (const Pid pid : difference(list_processes(), earlier_processes_)) {
    const auto status = read_task_status(main_thread(pid));
    if (!status || !family.contains(status->parent) || !family.insert(pid).second) continue;
    for (const Task thread : list_threads(pid)) threads.push_back(thread);
  }
  std::sort(threads.begin(), threads.end());
  return threads;
}

std::string Sampler::start_tracking(const std::vector<KernelModule>& modules) {
  const std::string trailer(events_.front().layout.trailer_size(), '\0');
  ByteWriter out;
  if (observes_kernel()) describe_kernel(out, modules, trailer);
  if (target_.is_command()) {
    describe_held_command(out, grid_.threads()[0].pid, trailer);
  } else {
    grid_.set_enabled(true, [](const EventSpec& event) { return event.attr.has(AttrFlag::mmap); });
    describe_threads(out, threads_to_describe(), options_.jobs, trailer);
  }
  return out.bytes();
}

void Sampler::start() {
  grid_.set_enabled(true, [](const EventSpec& event) {
    return !event.attr.has(AttrFlag::mmap) && !event.attr.has(AttrFlag::enable_on_exec);
  });
}

bool Sampler::set_enabled(bool enabled, std::string_view name) {
  grid_.set_enabled(enabled, [&](const EventSpec& event) {
    return !is_tracker(event) && (name.empty() || event.name == name);
  });
  return name.empty() || has_event_named(specs(), name);
}

void Sampler::stop() {
  grid_.set_enabled(false, [](const EventSpec&) { return true; });
}

void Sampler::drain(std::string& records) {
  records.clear();
  rings_.drain_into(records);
  if (duplicates_) duplicates_->remove_duplicates(records);
}

u64 Sampler::describe_losses(ByteWriter& out) const {
  if (!rings_.may_have_overflowed()) return 0;
  u64 total = 0;
  for (size_t at = 0; at < grid_.size(); ++at) {
    const size_t event = grid_.cell(at).event;
    const u64 format = specs()[event].attr.read_format;
    if (grid_.fd(at) < 0 || (format & PERF_FORMAT_LOST) == 0) continue;
    const GroupRange group =
        (format & PERF_FORMAT_GROUP) != 0 ? group_of(specs(), event) : GroupRange{event, event + 1};
    const u64 lost =
        read_counter(grid_.fd(at), format, group.end - group.leader, event - group.leader)
            .value_or(CounterValue{})
            .lost;
    if (lost == 0) continue;
    total += lost;
    ByteWriter trailer;
    events_[EventIndex{static_cast<u32>(event)}].layout.encode_trailer(
        trailer, {.pid = Pid{0}, .tid = Tid{0}, .id = ids_[at], .cpu = Cpu{0}});
    encode_lost_samples(out, lost, trailer.bytes());
  }
  return total;
}

}  // namespace reperf
