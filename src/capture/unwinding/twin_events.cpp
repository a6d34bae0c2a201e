#include "capture/unwinding/twin_events.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>
#include "base/threads/start_thread.h"
#include "capture/draining/native_records.h"
#include "capture/sampling/ring_sizing.h"
#include "capture/unwinding/copy_plan.h"
#include "capture/unwinding/copy_trimming.h"
#include "kernel/machine/time_slice.h"

namespace reperf {
namespace {

constexpr u64 kLargestTwinRing = 16 * kMiB;
constexpr u64 kSmallestTwinRing = 512 * kKiB;
constexpr u64 kWakeupsPerTwinRing = 16;
/// A copy costs the program a few microseconds, so these cost a CPU under a tenth of its time.
constexpr std::chrono::milliseconds kCopyWindow{200};
constexpr u64 kMostCopiesInWindow = 5000;
constexpr u64 kCpusPerCopyBudget = 4;
constexpr std::chrono::seconds kCopyPause{1};

EventSpecs twins_of(const EventSpecs& events, const std::vector<size_t>& twinned) {
  using enum AttrFlag;
  EventSpecs twins;
  for (const size_t index : twinned) {
    EventSpec& twin = twins.emplace_back(events[index]);
    twin.follows_leader = twin.weak_group = twin.sample_reads = false;
    EventAttr& attr = twin.attr;
    // With PERF_SAMPLE_PERIOD, the kernel samples every hit whatever the period.
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       (attr.sample_type & PERF_SAMPLE_PERIOD);
    attr.read_format = 0;
    attr.branch_sample_type = attr.sample_regs_intr = 0;
    for (const AttrFlag flag : {mmap, mmap2, mmap_data, comm, comm_exec, task, ksymbol, cgroup,
                                namespaces, context_switch, build_id, inherit_stat})
      attr.set(flag, false);
    attr.set(enable_on_exec, events[group_of(events, index).leader].attr.has(enable_on_exec));
    attr.set(watermark);
    add_stack_copy(attr, wanted_copy(twin));
  }
  return twins;
}

}  // namespace

TwinEvents::TwinEvents(const EventGrid& grid, std::vector<size_t> twinned,
                       std::optional<size_t> paced, const OpenOptions& opening, unsigned jobs)
    : twinned_(std::move(twinned)),
      paced_(std::find(twinned_.begin(), twinned_.end(), paced) - twinned_.begin()),
      grid_(twins_of(grid.events(), twinned_), grid.cpus(), grid.threads(), jobs) {
  const u64 rings = grid.cpus()[0] == Cpu::any ? grid.threads().size() : grid.cpus().size();
  for (u64 size = affordable_ring_size(kLargestTwinRing, {rings, physical_memory()});; size /= 2) {
    try {
      open(size, opening);
      break;
    } catch (const RingTooLarge&) {
      if (size <= kSmallestTwinRing) throw;
    }
  }
  const std::vector<EventId> ids = grid_.read_ids();
  for (const EventSpec& twin : grid_.events()) {
    events_.add({twin.attr, twin.name, {}});
    wanted_.push_back(twin.attr.has(AttrFlag::enable_on_exec));
  }
  for (size_t at = 0; at < grid_.size(); ++at) {
    if (grid_.fd(at) >= 0)
      events_.add_id(EventIndex{static_cast<u32>(grid_.cell(at).event)}, ids[at]);
  }
  rings_.copy_with(
      [this, trim = CopyTrimmer(events_)](const Record& record, std::string& out) mutable {
        const RecordedEvent* twin = sampled_event(record, events_);
        if (twin == nullptr || raw(twin->index) != paced_) ++copies_in_window_;
        if (twin != nullptr) trim(record, out);
      });
}

TwinEvents::~TwinEvents() { stop_.ring(); }

void TwinEvents::open(u64 ring_size, const OpenOptions& opening) {
  for (size_t index = 0; index < grid_.events().size(); ++index) {
    EventSpec twin = grid_.events()[index];
    twin.attr.wakeup = static_cast<u32>(ring_size / kWakeupsPerTwinRing);
    grid_.replace_event(index, std::move(twin));
  }
  open_grid(grid_, opening);
  rings_ = RingSet(grid_, 0, grid_.events().size(), {ring_size / page_size()});
}

void TwinEvents::set_enabled(bool enabled, const std::function<bool(const EventSpec&)>& selected) {
  const std::scoped_lock lock(mutex_);
  for (size_t index = 0; index < wanted_.size(); ++index) {
    if (selected(grid_.events()[index])) wanted_[index] = enabled;
  }
  if (!paused_until_) switch_own(enabled, selected);
}

void TwinEvents::switch_own(bool enabled,
                            const std::function<bool(const EventSpec&)>& selected) const {
  grid_.set_enabled(
      enabled, [&](const EventSpec& twin) { return index_of(twin) != paced_ && selected(twin); });
}

void TwinEvents::set_paced_enabled(bool enabled) const {
  grid_.set_enabled(enabled, [&](const EventSpec& twin) { return index_of(twin) == paced_; });
}

void TwinEvents::drain_in_background() {
  thread_ = start_thread([this] { follow_rings(); });
}

void TwinEvents::follow_rings() {
  constexpr size_t kMostHeld = 256 * kMiB;
  const ShortTimeSlice prompt;
  // Beside busy threads, an equal share of a CPU cannot keep up with their copies. Only root gets
  // more.
  constexpr int kUrgentNice = -10;
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), kUrgentNice);
  std::vector<pollfd> watched;
  for (std::unique_lock lock(mutex_);;) {
    watched.clear();
    rings_.add_to(watched);
    watched.push_back({stop_.fd(), POLLIN, 0});
    lock.unlock();
    ::poll(watched.data(), watched.size(), -1);
    if (watched.back().revents != 0) return;
    lock.lock();
    std::span<const pollfd> results = watched;
    if (!rings_.note_poll_results(results) || bytes_held_ > kMostHeld) continue;
    collect(held_.emplace_back());
    bytes_held_ += held_.back().size();
  }
}

void TwinEvents::drain_into(std::string& copies) {
  std::unique_lock lock(mutex_);
  if (held_.empty()) return collect(copies);
  collect(held_.emplace_back());
  const std::vector<std::string> pieces = std::exchange(held_, {});
  const size_t size = std::exchange(bytes_held_, 0) + pieces.back().size();
  // Joining them takes longer than a ring lasts.
  lock.unlock();
  copies.reserve(copies.size() + size);
  for (const std::string& piece : pieces) copies.append(piece);
}

void TwinEvents::collect(std::string& copies) {
  const Steady::time_point now = Steady::now();
  if (now >= window_start_ + kCopyWindow) {
    window_start_ = now;
    copies_in_window_ = 0;
  }
  rings_.drain_into(copies);
  const u64 budget =
      kMostCopiesInWindow * std::max<u64>(1, grid_.cpus().size() / kCpusPerCopyBudget);
  if (may_pause_ && !paused_until_ && copies_in_window_ > budget) {
    switch_own(false, every_event);
    paused_until_ = now + kCopyPause;
  } else if (paused_until_ && now >= *paused_until_) {
    paused_until_.reset();
    switch_own(true, [this](const EventSpec& twin) { return wanted_[index_of(twin)]; });
  }
}

}  // namespace reperf
