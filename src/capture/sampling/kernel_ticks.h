#pragma once

#include <deque>
#include <mutex>

#include "capture/sampling/kernel_time_owners.h"
#include "format/records/events/event_list.h"
#include "kernel/opening/ring_set.h"

namespace reperf {

// For a user who may not observe the kernel, a clock event still ticks there, but the kernel drops
// those samples. A program that lives in system calls would look idle.
//
// The event's count includes that time, so the count less the samples gives the dropped ticks. They
// are put back as ordinary samples, at an address that a PERF_RECORD_KSYMBOL names
// "[kernel, not sampled]", so that every view and every other reader shows them. Their number is
// measured; their threads follow /proc, and their times are spread evenly between two readings.
//
// Invariant: a reading is settled only after every ring has been drained again, so that a sample
// that was still in a ring is never taken for a dropped one.

/// Whether it is a clock that fell back to user code, against the user's wish.
bool misses_kernel_ticks(const EventSpec& event);

/// Any thread may use it.
class KernelTicks {
 public:
  /// The arguments must outlive it.
  KernelTicks(const EventGrid& grid, const EventList& events);

  /// A wrapper for each set of rings. The first for samples must be the set that each round drains.
  DrainWrapper watch_samples();
  DrainWrapper watch_tasks();
  /// Call before the events run. Writes the record that names the address.
  void start(std::span<const Task> threads, unsigned jobs, ByteWriter& out);
  /// Call once the events are off, before the last drain.
  void stop();

 private:
  /// One clock's totals.
  struct Account {
    EventIndex event{};
    u64 tick_nanos = 0;
    /// The ticks that have a sample, real or made up.
    u64 explained = 0;
    /// By the grid's CPU, at the last reading.
    std::vector<u64> ticks_by_cpu;
  };
  /// One clock at one reading.
  struct Count {
    u64 ticks = 0;
    /// The samples since the reading before.
    u64 samples = 0;
    Cpu busiest = Cpu::any;
  };
  struct Reading {
    u64 number = 0;
    Timestamp time{};
    /// By account.
    std::vector<Count> counts;
    KernelTimeShares shares;
  };

  [[nodiscard]] Timestamp now() const;
  void take_reading();
  Count read_clock(Account& account) const;
  void tally(Bytes records);
  void settle(const Reading& reading, ByteWriter& out);
  void write_ticks(const Account& account, Sample sample, u64 ticks, Timestamp until,
                   ByteWriter& out) const;

  const EventGrid& grid_;
  const EventList& events_;
  std::mutex mutex_;
  std::vector<Account> accounts_;
  KernelTimeOwners owners_;
  std::deque<Reading> unsettled_;
  /// By account, the samples since the last reading.
  std::vector<u64> latest_samples_;
  u64 readings_ = 0;
  /// By set of rings, the readings that came before its last drain.
  std::vector<u64> drained_after_;
  u64 threads_born_ = 0;
  bool stopped_ = false;
  Timestamp next_reading_{};
  Timestamp last_reading_{};
  /// No made-up sample may be older: readers rely on a round not reaching far into the past.
  Timestamp settled_until_{};
  Timestamp round_start_{};
};

}  // namespace reperf
