#include "capture/sampling/kernel_ticks.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/clock_reading.h"
#include "capture/counting/counters.h"
#include "capture/draining/native_records.h"
#include "capture/sampling/existing_state.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {
namespace {

/// The pause after a reading, as a multiple of the CPU time that it took.
constexpr u64 kPausePerReading = 50;

}  // namespace

bool misses_kernel_ticks(const EventSpec& event) {
  const EventAttr& attr = event.attr;
  // With :S a sample's weight includes the kernel's time; overwritten samples cannot be counted.
  // A wall clock finds that time by itself.
  return attr.is_clock() && !event.name.starts_with(kWallClockName) && attr.period != 0 &&
         attr.has(AttrFlag::exclude_kernel) && !event.levels_chosen &&
         !attr.samples(PERF_SAMPLE_READ) && !attr.has(AttrFlag::write_backward);
}

KernelTicks::KernelTicks(const EventGrid& grid, const EventList& events)
    : grid_(grid), events_(events) {
  for (const RecordedEvent& event : events) {
    if (!misses_kernel_ticks(grid.events()[raw(event.index)])) continue;
    accounts_.push_back(
        {event.index, event.attr.tick_nanos(), 0, std::vector<u64>(grid.cpus().size())});
  }
  latest_samples_.resize(accounts_.size());
}

Timestamp KernelTicks::now() const { return record_time_now(events_); }

void KernelTicks::start(std::span<const Task> threads, unsigned jobs, ByteWriter& out) {
  const std::scoped_lock lock(mutex_);
  describe_mark(out, Mark::unsampled_kernel, blank_trailer(events_));
  owners_.add_existing(threads, jobs);
  settled_until_ = round_start_ = now();
}

void KernelTicks::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

DrainWrapper KernelTicks::watch_tasks() {
  return [this](std::string& records, const std::function<void()>& drain) {
    const size_t first = records.size();
    drain();
    if (records.size() == first) return;
    const std::scoped_lock lock(mutex_);
    tally(Bytes(records).subspan(first));
    // A reading at each start and end of a process tells apart those that run one after another.
    if (!stopped_ && now() >= next_reading_) take_reading();
  };
}

DrainWrapper KernelTicks::watch_samples() {
  const size_t set = drained_after_.size();
  drained_after_.push_back(0);
  return [this, set](std::string& records, const std::function<void()>& drain) {
    std::unique_lock lock(mutex_);
    if (set == 0) {
      settled_until_ = std::max(settled_until_, std::exchange(round_start_, now()));
      // Rings of stack copies are drained far more often than a reading is worth.
      constexpr u64 kShortestInterval = 50 * kNanosPerMilli;
      if (stopped_ || round_start_ >= std::max(next_reading_, last_reading_ + kShortestInterval))
        take_reading();
    }
    const u64 readings = readings_;
    const size_t first = records.size();
    lock.unlock();
    drain();
    lock.lock();
    tally(Bytes(records).subspan(first));
    drained_after_[set] = readings;
    ByteWriter out;
    for (; !unsettled_.empty() && unsettled_.front().number <= std::ranges::min(drained_after_);
         unsettled_.pop_front())
      settle(unsettled_.front(), out);
    records.append(out.bytes());
  };
}

void KernelTicks::take_reading() {
  const Timestamp cpu_before = time_on(CLOCK_THREAD_CPUTIME_ID);
  Reading& reading = unsettled_.emplace_back(Reading{++readings_});
  for (size_t index = 0; index < accounts_.size(); ++index) {
    reading.counts.push_back(read_clock(accounts_[index]));
    reading.counts.back().samples = std::exchange(latest_samples_[index], 0);
  }
  // Taken afterwards, so that every sample that the counts cover is older.
  reading.time = last_reading_ = now();
  reading.shares = owners_.end_interval(stopped_);
  next_reading_ = now() + kPausePerReading * (time_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
}

KernelTicks::Count KernelTicks::read_clock(Account& account) const {
  const u64 format = events_[account.event].attr.read_format;
  std::vector<u64> by_cpu(grid_.cpus().size());
  for (size_t at = raw(account.event); at < grid_.size(); at += grid_.events().size()) {
    const auto counter = grid_.fd(at) >= 0 ? read_counter(grid_.fd(at), format) : std::nullopt;
    if (!counter) continue;
    const u64 ticks = counter->value / account.tick_nanos;
    by_cpu[grid_.cell(at).cpu] += ticks - std::min(ticks, counter->lost);
  }
  Count count;
  u64 most = 0;
  for (size_t cpu = 0; cpu < by_cpu.size(); ++cpu) {
    count.ticks += by_cpu[cpu];
    const u64 growth = by_cpu[cpu] - std::min(by_cpu[cpu], account.ticks_by_cpu[cpu]);
    if (growth >= most) std::tie(most, count.busiest) = std::pair(growth, grid_.cpus()[cpu]);
  }
  account.ticks_by_cpu = std::move(by_cpu);
  // Each inherited event has a timer of its own, which on average stops halfway to its next tick.
  count.ticks -= std::min(count.ticks, threads_born_ / 2);
  return count;
}

void KernelTicks::tally(Bytes records) {
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::sample) {
      if (record.type == RecordType::fork) ++threads_born_;
      owners_.note(record, events_.stamp_of(record).time);
      return;
    }
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr) return;
    const size_t index =
        std::ranges::find(accounts_, event->index, &Account::event) - accounts_.begin();
    if (index == accounts_.size()) return;
    const auto reading =
        std::ranges::lower_bound(unsettled_, event->layout.time_of(record), {}, &Reading::time);
    ++(reading != unsettled_.end() ? reading->counts[index].samples : latest_samples_[index]);
  });
}

void KernelTicks::settle(const Reading& reading, ByteWriter& out) {
  u64 running_nanos = 0;
  for (const auto& share : reading.shares.running) running_nanos += share.nanos;
  for (size_t index = 0; index < accounts_.size(); ++index) {
    Account& account = accounts_[index];
    const Count& count = reading.counts[index];
    account.explained += count.samples;
    const u64 missing = count.ticks - std::min(count.ticks, account.explained);
    const auto give = [&](const KernelTimeShares::Share& share, u64 ticks) {
      const Timestamp from =
          std::clamp(share.since, std::min(settled_until_, reading.time), reading.time);
      write_ticks(
          account,
          {{.pid = share.task.pid, .tid = share.task.tid, .time = from, .cpu = count.busiest}},
          ticks, std::clamp(share.until, from, reading.time), out);
      account.explained += ticks;
    };
    // What nobody takes waits for the next reading.
    const u64 for_running =
        reading.shares.rest ? std::min(missing, running_nanos / account.tick_nanos) : missing;
    u64 nanos = 0;
    u64 given = 0;
    for (const auto& share : reading.shares.running) {
      nanos += share.nanos;
      const auto so_far =
          static_cast<u64>(static_cast<double>(nanos) / static_cast<double>(running_nanos) *
                           static_cast<double>(for_running));
      give(share, so_far - given);
      given = so_far;
    }
    if (reading.shares.rest) give(*reading.shares.rest, missing - given);
  }
  settled_until_ = std::max(settled_until_, reading.time);
}

void KernelTicks::write_ticks(const Account& account, Sample sample, u64 ticks, Timestamp until,
                              ByteWriter& out) const {
  const RecordedEvent& event = events_[account.event];
  const std::array<u64, 2> chain{u64{PERF_CONTEXT_KERNEL}, raw(address_of(Mark::unsampled_kernel))};
  sample.id = sample.stream_id = event.ids.front();
  sample.mode = CpuMode::kernel;
  sample.ip = address_of(Mark::unsampled_kernel);
  sample.period = event.attr.clock_period();
  sample.callchain = native_words(chain);
  const u64 step = (until - sample.time) / (ticks + 1);
  for (u64 tick = 0; tick < ticks; ++tick) {
    sample.time = sample.time + step;
    event.layout.encode(out, sample);
  }
}

}  // namespace reperf
