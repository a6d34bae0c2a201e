#include "agent/collection/task_feed.h"

#include "agent/collection/round_thinning.h"
#include "base/clock_reading.h"
#include "base/threads/start_thread.h"
#include "kernel/machine/time_slice.h"

namespace reperf {
namespace {

/// Waking costs more than a look's work. So on average, looks are about as far apart as a program's
/// samples, and closer only where more than half a ring would fill.
constexpr Milliseconds kLookSpacing{50};
constexpr Milliseconds kShortestLookSpacing{20};
constexpr double kBytesForALook = 64 * kKiB;
/// So many may come at once after a quiet time.
constexpr int kLooksInBurst = 400;
constexpr Milliseconds kBellSpacing{200};
/// A round takes many times the memory of its records. So it comes early once this much waits, and
/// if it still does not come, the rings are left to overflow, which the kernel counts.
constexpr size_t kUsualMostWaiting = 256 * kKiB;
constexpr size_t kMostTaskBytesWaiting = 2 * kMiB;
constexpr size_t kMostRememberedJits = 4096;
constexpr int kLongestFeedSleepMillis = 500;
/// The rings hold about a second's stack copies.
constexpr u64 kShortestStall = 1500 * kNanosPerMilli;
/// A process is still sampled while it exits, and the round's samples were drained before its
/// tasks.
constexpr u64 kSettledAfter = 10 * kNanosPerMilli;

Clock::duration spacing_after(size_t bytes, Clock::duration elapsed) {
  const double stretch = kBytesForALook / static_cast<double>(std::max<size_t>(1, bytes));
  return std::clamp<Clock::duration>(std::chrono::duration_cast<Clock::duration>(elapsed * stretch),
                                     kShortestLookSpacing, kLookSpacing);
}

}  // namespace

TaskFeed::TaskFeed(Sampler& sampler, HeldFiles& files)
    : events_(sampler.events()),
      rings_(sampler.task_rings()),
      files_(files),
      sees_all_samples_(sampler.waits() == nullptr &&
                        !events_.front().attr.has(AttrFlag::exclude_kernel)),
      awake_at_(time_on(CLOCK_MONOTONIC)),
      awake_since_boot_(time_on(CLOCK_BOOTTIME)) {
  thread_ = start_thread([this] { follow(); });
}

void TaskFeed::follow() {
  const ShortTimeSlice prompt;
  std::vector<pollfd> watched;
  Clock::time_point allowed_at;
  Clock::time_point looked_at = Clock::now();
  size_t found = 0;
  while (true) {
    watched.clear();
    rings_.add_to(watched);
    pollfd& stop = watched.emplace_back(pollfd{stop_.fd(), POLLIN, 0});
    const auto pause = std::chrono::ceil<Milliseconds>(allowed_at - looked_at).count();
    if (pause > 0) ::poll(&stop, 1, static_cast<int>(pause));
    if (pause <= 0 || found == 0) ::poll(watched.data(), watched.size(), kLongestFeedSleepMillis);
    if (stop.revents != 0) return;
    const std::scoped_lock lock(mutex_);
    std::span<const pollfd> results = watched;
    rings_.note_poll_results(results);
    note_awake();
    found = waiting_.size() < kMostTaskBytesWaiting ? look() : 0;
    if (waiting_.size() > kUsualMostWaiting) bell_.ring();
    const Clock::time_point now = Clock::now();
    allowed_at = std::max(allowed_at, now - kLooksInBurst * kLookSpacing) +
                 spacing_after(found, now - std::exchange(looked_at, now));
  }
}

size_t TaskFeed::look() {
  const size_t before = waiting_.size();
  rings_.drain_into(waiting_);
  notice(Bytes(waiting_).subspan(before));
  return waiting_.size() - before;
}

void TaskFeed::notice(Bytes records) {
  // A fork may lie in a later CPU's ring than the child's mappings.
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::exit) ++exits_;
    if (record.type != RecordType::fork) return;
    const TaskRecord task = decode_task(record);
    if (task.pid == task.parent_pid) return;
    parents_[task.pid] = task.parent_pid;
    jits_.erase(task.pid);
  });
  bool has_new_jit = false;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::mmap2) return;
    const MmapRecord mmap = decode_mmap(record);
    if (is_binary_mapping(mmap)) {
      files_.hold(mmap, parents_);
    } else if (mmap.executable && !mmap.path.starts_with('[')) {
      if (jits_.size() > kMostRememberedJits) jits_.clear();
      has_new_jit = jits_.insert(mmap.pid).second || has_new_jit;
    }
  });
  if (!has_new_jit || Clock::now() < next_bell_) return;
  next_bell_ = Clock::now() + kBellSpacing;
  bell_.ring();
}

void TaskFeed::note_awake() {
  // Unlike the monotonic clock, this one runs on while the machine is suspended.
  const Timestamp since_boot = time_on(CLOCK_BOOTTIME);
  if (since_boot - std::exchange(awake_since_boot_, since_boot) > kShortestStall && !stall_)
    stall_ = awake_at_;
  awake_at_ = time_on(CLOCK_MONOTONIC);
}

void TaskFeed::complete(std::string& records) {
  const Timestamp settled{raw(time_on(CLOCK_MONOTONIC)) - kSettledAfter};
  const std::scoped_lock lock(mutex_);
  notice(records);
  note_awake();
  look();
  if (sees_all_samples_) {
    drop_unsampled_processes(waiting_, records, events_, settled, jits_);
    drop_unseen_renames(waiting_, records, events_);
  }
  records += waiting_;
  waiting_.clear();
  parents_.clear();
  records.insert(0, files_.identify(records, events_));
  // The other thread has been waiting for us, and was not stopped.
  awake_since_boot_ = time_on(CLOCK_BOOTTIME);
}

u64 TaskFeed::take_exits() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(exits_, 0);
}

std::optional<Timestamp> TaskFeed::take_stall() {
  const std::scoped_lock lock(mutex_);
  note_awake();
  return std::exchange(stall_, std::nullopt);
}

}  // namespace reperf
