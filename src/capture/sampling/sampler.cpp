#include "capture/sampling/sampler.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <limits>

#include "base/strings/formatted.h"
#include "capture/counting/counters.h"
#include "capture/draining/duplicate_filter.h"
#include "capture/draining/own_samples.h"
#include "capture/draining/realtime_priority.h"
#include "capture/sampling/kernel_ticks.h"
#include "capture/sampling/ring_sizing.h"
#include "capture/sampling/thread_counts.h"
#include "capture/sampling/thread_creation.h"
#include "capture/unwinding/copy_trimming.h"
#include "capture/unwinding/twin_events.h"
#include "capture/waits/wait_watcher.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/topology.h"
#include "kernel/opening/watchdog.h"

namespace reperf {
namespace {

/// Under constant churn every look finds new threads. But only those born of a thread that had no
/// events yet matter, and each round leaves that gap open for a fraction of the one before.
constexpr int kMaxAdoptionRounds = 4;
/// A line of descent that grows by several generations in a round gets further rounds, for this
/// long.
constexpr Milliseconds kLongestChase{1000};

/// Room for the mappings of some fifty processes that start before the reader gets to run.
constexpr u64 kTaskRingSize = 128 * kKiB;
/// A mapping with the longest path, and the report of an earlier loss in front of it.
constexpr size_t kLargestTaskRecord = 8 * kKiB;
/// A ring that was made large for a late reader keeps nearly all of its room for that.
constexpr u64 kLargestDefaultWatermark = kMiB;
constexpr u64 kLargestWatermark = std::numeric_limits<i32>::max();

/// The threads are in order.
bool has_parent_and_child(const std::vector<Task>& threads) {
  return std::ranges::any_of(threads, [&](Task thread) {
    const Pid parent = parent_of(thread.pid);
    return std::ranges::binary_search(threads, Task{parent, main_thread(parent)});
  });
}

std::vector<Task> difference(const std::vector<Task>& sorted,
                             const std::vector<Task>& sorted_known) {
  std::vector<Task> rest;
  std::set_difference(sorted.begin(), sorted.end(), sorted_known.begin(), sorted_known.end(),
                      std::back_inserter(rest));
  return rest;
}

/// Nothing if the cell is not open.
auto read_cell(const EventGrid& grid, size_t at) {
  const size_t event = grid.cell(at).event;
  const u64 format = grid.events()[event].attr.read_format;
  const GroupRange group = (format & PERF_FORMAT_GROUP) != 0 ? group_of(grid.events(), event)
                                                             : GroupRange{event, event + 1};
  return grid.fd(at) < 0
             ? std::nullopt
             : read_counter(grid.fd(at), format, group.end - group.leader, event - group.leader);
}

}  // namespace

Sampler::Sampler(SamplingPlan plan, const Target& target, Pid command,
                 const SamplerOptions& options)
    : target_(target),
      options_(options),
      task_pages_(std::max<size_t>(1, kTaskRingSize / page_size())),
      largest_watermark_(options.pages == 0 ? kLargestDefaultWatermark : kLargestWatermark),
      tracker_(plan.tracker),
      synthesis_(plan.synthesis),
      earlier_processes_(target.names_tasks() ? list_processes() : std::vector<Pid>()),
      grid_(std::move(plan.events), std::move(plan.cpus), grid_threads(target, command),
            options.jobs),
      planned_(specs()) {
  options_.opening.purpose = Purpose::sampling;
  options_.opening.threads_optional = target.has_optional_threads();
  if (options.pages == 0) options_.pages = choose_pages();
  for (bool settled = false; !settled;) {
    const size_t planned_pages = options_.pages;
    copies_ = plan_stack_copies(planned_, ring_size(), options.pages != 0);
    open_events();
    map_rings();
    // The watermark is fixed at opening, and must not exceed half of a ring that had to shrink.
    // So is the size of the copies.
    settled = carries_copies() ? planned_pages == options_.pages
                               : 2 * planned_pages <= wakeups_per_ring() * options_.pages;
  }
  if (options_.pages < options.pages && options_.notify) {
    options_.notify(
        formatted("Using buffers of {} KiB, not {} KiB, since no more memory can be locked. {}",
                  ring_size() / kKiB, options.pages * page_size() / kKiB, fix_for_locked_memory()));
  }
  warn_of_watchdog(grid_, options_.opening.opener, options_.opening.warn);
  list_events();
  if (observes_kernel() && events_.tracks(AttrFlag::mmap)) modules_ = running_modules();
  watch_kernel_ticks();
  if (carries_copies()) rings_.copy_with(CopyTrimmer(events_));
  open_twins();
  watch_waits();
  drop_own_samples(rings_, specs(), events_);
  if (events_.tracks(AttrFlag::inherit_stat)) {
    thread_counts_ =
        std::make_unique<ThreadCounts>(grid_, events_, options_.opening, options_.jobs);
    rings_.wrap_drains([this] { return thread_counts_->watch_drains(); });
  }
  // The command has been forked, and so keeps its own priority.
  if (plan.realtime_priority > 0)
    realtime_ = std::make_unique<RealtimePriority>(plan.realtime_priority);
}

Sampler::~Sampler() = default;

bool Sampler::carries_copies() const {
  return std::ranges::any_of(copies_.own_copies, [](u32 size) { return size > 0; });
}

void Sampler::open_twins() {
  if (copies_.twinned.empty()) return;
  const auto stacks = wait_events().value_or(WaitEvents{}).stacks;
  try {
    twins_ = std::make_unique<TwinEvents>(
        grid_, copies_.twinned, stacks ? std::optional<size_t>(raw(*stacks)) : std::nullopt,
        options_.opening, options_.jobs);
    if (!options_.rations_copies) twins_->never_pause();
  } catch (const Error& error) {
    copies_.note = formatted(
        "Call chains follow frame pointers, which many programs lack, since stacks cannot be "
        "copied: {}. {}",
        error.what(), error.fix());
  }
}

size_t Sampler::choose_pages() const {
  u64 size = wanted_ring_size(specs());
  if (size > kDefaultRingSize) {
    RingBudget budget{
        .rings = grid_.cpus()[0] == Cpu::any ? grid_.threads().size() : grid_.cpus().size(),
        .physical_memory = physical_memory(),
        .lockable = lockable_memory(Permissions::current(), Topology().online().size())};
    // Each ring has a control page, and may have a task ring beside it.
    const u64 besides = budget.rings * (task_pages_ + 2) * page_size();
    if (budget.lockable) *budget.lockable -= std::min(*budget.lockable, besides);
    size = affordable_ring_size(size, budget);
  }
  return std::max<size_t>(1, size / page_size());
}

/// Each wake-up can take tens of microseconds from the target. But the kernel's default, at half,
/// leaves too little room for a burst, or for a reader that is busy.
size_t Sampler::wakeups_per_ring() const {
  return options_.has_prompt_reader && !carries_copies() && fills_rings_evenly(planned_) ? 2 : 4;
}

void Sampler::watch_waits() {
  if (!options_.waits) return;
  waits_ = std::make_unique<WaitWatcher>(*options_.waits, grid_, events_,
                                         options_.waits->events_among(sampling_events()),
                                         twins_.get(), options_.opening, options_.jobs);
  for (RingSet* rings : {&rings_, &task_rings_})
    rings->wrap_drains([this] { return waits_->watch_drains(); });
}

bool Sampler::is_paced(const EventSpec& event) const {
  return waits_ && waits_->events().is_paced(EventIndex{static_cast<u32>(&event - specs().data())});
}

Timestamp Sampler::round_time() const { return waits_ ? waits_->now() : Timestamp{}; }

void Sampler::watch_kernel_ticks() {
  if (std::ranges::none_of(specs(), misses_kernel_ticks)) return;
  kernel_ticks_ = std::make_unique<KernelTicks>(grid_, events_);
  rings_.wrap_drains([this] { return kernel_ticks_->watch_samples(); });
  task_rings_.wrap_drains([this] { return kernel_ticks_->watch_tasks(); });
}

void Sampler::open_events() {
  rings_ = {};
  task_rings_ = {};
  for (size_t index = 0; index < sampling_events(); ++index) {
    EventSpec event = specs()[index];
    if (event.attr.has(AttrFlag::write_backward)) continue;
    remove_stack_copy(event.attr, planned_[index].attr);
    if (copies_.own_copies[index] > 0) add_stack_copy(event.attr, copies_.own_copies[index]);
    if (wait_events().value_or(WaitEvents{}).slow_clock == EventIndex{static_cast<u32>(index)})
      event.attr.set(AttrFlag::enable_on_exec, false);
    event.attr.set(AttrFlag::watermark);
    event.attr.wakeup =
        static_cast<u32>(std::min<u64>(ring_size() / wakeups_per_ring(),
                                       carries_copies() ? kLargestWatermark : largest_watermark_));
    if (options_.unbuffered) event.attr.wakeup = 1;
    grid_.replace_event(index, std::move(event));
  }
  open_grid(grid_, options_.opening);
  if (target_.names_tasks() && specs()[0].attr.has(AttrFlag::inherit)) adopt_late_threads();
}

void Sampler::adopt_late_threads() {
  const Clock::time_point deadline = Clock::now() + kLongestBirth;
  std::vector<Task> late = grid_.threads();
  const Clock::time_point last_chase = Clock::now() + kLongestChase;
  const auto outruns_us = [&] {
    return target_.with_descendants && Clock::now() < last_chase && has_parent_and_child(late);
  };
  for (int round = 0; round < kMaxAdoptionRounds || outruns_us(); ++round) {
    await_thread_creation(late, options_.jobs, deadline);
    std::vector<Task> known = grid_.threads();
    std::sort(known.begin(), known.end());
    late = difference(current_threads(target_), known);
    if (late.empty()) return;
    if (!duplicates_) duplicates_ = std::make_unique<DuplicateFilter>(events_);
    grid_.add_threads(late);
    open_grid(grid_, options_.opening);
  }
}

void Sampler::map_rings() {
  while (true) {
    try {
      task_rings_ = RingSet(grid_, sampling_events(), specs().size(), {task_pages_});
      rings_ = RingSet(
          grid_, 0, sampling_events(),
          {options_.pages, options_.aux_pages, specs()[0].attr.has(AttrFlag::write_backward)});
      return;
    } catch (const RingTooLarge&) {
      task_rings_ = {};
      if (options_.pages == 1) throw;
      for (size_t* pages : {&options_.pages, &options_.aux_pages, &task_pages_})
        *pages = std::max<size_t>(1, *pages / 2);
    }
  }
}

void Sampler::list_events() {
  const std::vector<EventId> ids = grid_.read_ids();
  u32 attr_size = 0;
  for (const EventSpec& event : specs()) attr_size = std::max(attr_size, event.attr.size);
  const size_t listed = tracker_ == Tracker::hidden ? sampling_events() : specs().size();
  for (size_t index = 0; index < listed; ++index) {
    using enum AttrFlag;
    EventAttr attr = specs()[index].attr;
    attr.size = attr_size;
    for (const AttrFlag flag :
         {mmap, mmap2, mmap_data, comm, comm_exec, task, ksymbol, cgroup, namespaces, build_id}) {
      if (index == 0 && tracker_ == Tracker::hidden) attr.set(flag, specs().back().attr.has(flag));
    }
    events_.add(RecordedEvent(attr, specs()[index].name, {}));
  }
  for (size_t at = 0; at < grid_.size(); ++at) {
    if (grid_.fd(at) < 0) continue;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a grid with cells has an event.
    events_.add_id(EventIndex{static_cast<u32>(grid_.cell(at).event % listed)}, ids[at]);
    if (duplicates_)
      duplicates_->add_source(ids[at], static_cast<u32>(at % grid_.cells_per_thread()));
  }
}

bool Sampler::observes_kernel() const {
  const auto sampling = std::span(specs()).first(sampling_events());
  return std::any_of(sampling.begin(), sampling.end(), [](const EventSpec& event) {
    return !event.attr.has(AttrFlag::exclude_kernel);
  });
}

Recording Sampler::describe(const EventSources& sources, const Provenance& provenance) const {
  Features features = describe_machine(specs(), sources, provenance);
  // The vdso is left out on purpose: perf would look for it in its cache, and not use its own.
  features.add_build_id(
      {CpuMode::kernel, Pid::none, running_kernel_build_id(), "[kernel.kallsyms]"});
  for (const KernelModule& module : modules_)
    features.add_build_id(
        {CpuMode::kernel, Pid::none, module.build_id, formatted("[{}]", module.name)});
  Recording capture{
      .name = "the running system",
      .features = std::move(features),
      // No binary is newer than a recording that is still being made.
      .modified = {std::numeric_limits<time_t>::max(), 0},
      .observes_new_tasks = target_.is_cpu_wide() || specs()[0].attr.has(AttrFlag::inherit)};
  capture.events = unwound_events();
  if (waits_)
    capture.events = events_of_waits(capture.events, waits_->events(), waits_->plan(),
                                     target_.is_command() ? grid_.threads()[0].pid : Pid::none);
  return capture;
}

EventList Sampler::unwound_events() const {
  EventList events;
  std::vector<u32> copy_sizes = copies_.own_copies;
  for (const size_t index : copies_.twinned)
    copy_sizes[index] = twins_ ? wanted_copy(planned_[index]) : 0;
  for (const RecordedEvent& event : events_) {
    EventAttr attr = event.attr;
    if (const u32 size = copy_sizes[raw(event.index)]; size > 0) {
      remove_stack_copy(attr, planned_[raw(event.index)].attr);
      attr.sample_stack_user = size;
    }
    events.add({attr, event.name, event.ids});
  }
  return events;
}

void Sampler::start() {
  const auto is_off = [](const EventSpec& event) {
    return !event.attr.has(AttrFlag::task) && !event.attr.has(AttrFlag::enable_on_exec);
  };
  if (twins_) twins_->set_enabled(true, is_off);
  grid_.set_enabled(true,
                    [&](const EventSpec& event) { return is_off(event) && !is_paced(event); });
  if (waits_) waits_->set_observing(true);
}

bool Sampler::set_enabled(bool enabled, std::string_view name) {
  if (twins_)
    twins_->set_enabled(
        enabled, [&](const EventSpec& twin) { return name.empty() || is_named(twin, name); });
  grid_.set_enabled(enabled, [&](const EventSpec& event) {
    const bool is_tracker = &event >= specs().data() + sampling_events();
    return is_tracker ? enabled : !is_paced(event) && (name.empty() || is_named(event, name));
  });
  if (waits_ && (name.empty() || (waits_->plan().wall && name == specs()[0].name)))
    waits_->set_observing(enabled);
  return name.empty() || has_event_named(specs(), name);
}

void Sampler::stop() {
  if (waits_) waits_->set_observing(false);
  grid_.set_enabled(false, every_event);
  if (twins_) twins_->set_enabled(false, every_event);
  if (kernel_ticks_) kernel_ticks_->stop();
}

void Sampler::add_rings_to(std::vector<pollfd>& watched) const {
  const size_t first = watched.size();
  rings_.add_to(watched);
  if (!specs()[0].attr.has(AttrFlag::write_backward)) return;
  for (pollfd& ring : std::span(watched).subspan(first)) ring.events = 0;
}

void Sampler::drain(std::string& records) {
  task_rings_.drain_into(records);
  rings_.drain_into(records);
  remove_duplicates(records);
}

void Sampler::remove_duplicates(std::string& records) {
  if (duplicates_) duplicates_->remove_duplicates(records);
}

std::vector<u64> Sampler::read_losses(bool dropped_elsewhere) const {
  std::vector<u64> losses(events_.size());
  // A ring that was never full dropped nothing. Asking anyway takes long with thousands of
  // descriptors, and some kernels count the ticks that a late clock skipped as losses too.
  const bool of_samples = dropped_elsewhere || rings_.may_have_dropped();
  const bool of_tasks = task_rings_.may_have_dropped(kLargestTaskRecord);
  for (size_t at = 0; at < grid_.size(); ++at) {
    const size_t event = grid_.cell(at).event;
    if (!(event < sampling_events() ? of_samples : of_tasks)) continue;
    if ((specs()[event].attr.read_format & PERF_FORMAT_LOST) == 0) continue;
    if (const auto counter = read_cell(grid_, at)) losses[event % losses.size()] += counter->lost;
  }
  return losses;
}

u64 Sampler::read_clock(EventIndex event) const {
  if (raw(event) >= sampling_events() || waits_) return 0;
  const EventSpec& spec = specs()[raw(event)];
  if (!spec.attr.is_clock() || spec.attr.has(AttrFlag::exclude_user) ||
      (spec.attr.has(AttrFlag::exclude_kernel) && !misses_kernel_ticks(spec)))
    return 0;
  u64 nanos = 0;
  for (size_t at = raw(event); at < grid_.size(); at += specs().size()) {
    if (const auto counter = read_cell(grid_, at)) nanos += counter->value;
  }
  return nanos;
}

}  // namespace reperf
