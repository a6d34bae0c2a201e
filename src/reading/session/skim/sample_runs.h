#pragma once

#include <array>
#include <vector>

#include "format/records/events/event_list.h"

namespace reperf {

/// Consecutive samples that the skim has only to count: plain ones of the host, in time order.
struct SampleRun {
  const char* start = nullptr;
  u32 size = 0;
  u32 samples = 0;
  Timestamp first{};
  Timestamp last{};
  /// Where its entries lie in the lists of `SampleRuns`.
  u32 first_count = 0;
  u32 end_count = 0;
  u32 first_vcpu = 0;
  u32 end_vcpu = 0;
};

/// Sums up runs of samples, which is nearly all of the skim's work and changes no shared state. So
/// each worker can do that for a piece of the file, with one of these.
///
/// A worker does not know where its piece's first record starts, and has to guess. That is safe: a
/// run depends on nothing before it, and the skimmer takes one only if it arrives at its very
/// start.
class alignas(64) SampleRuns {
 public:
  struct EventCount {
    EventIndex event;
    u32 samples;
  };

  /// Drops the runs so far. `of_vcpus` is 1 for each event that only a vCPU can cause. The
  /// arguments must stay as they are until the next call.
  void reset(const EventList& events, ByteOrder order, std::span<const u8> of_vcpus);

  /// Adds the run at the start of `bytes`, which takes no further record once it has `room` bytes.
  /// Null if there is none. The result lasts until the next call.
  const SampleRun* add_run(Bytes bytes, size_t room);
  /// Adds those that seem to start in the first `size` bytes, which may begin inside a record. It
  /// looks for records at multiples of eight.
  void add_piece(Bytes bytes, size_t size, size_t room);

  [[nodiscard]] std::span<const SampleRun> all() const { return runs_; }
  [[nodiscard]] std::span<const EventCount> counts_in(const SampleRun& run) const {
    return std::span(counts_).subspan(run.first_count, run.end_count - run.first_count);
  }
  /// The threads that wrote events of vCPUs. One may be listed several times.
  [[nodiscard]] std::span<const Task> vcpus_in(const SampleRun& run) const {
    return std::span(vcpus_).subspan(run.first_vcpu, run.end_vcpu - run.first_vcpu);
  }

 private:
  [[nodiscard]] bool seems_to_start_record(Bytes bytes) const;

  const EventList* events_ = nullptr;
  ByteOrder order_ = ByteOrder::native;
  std::span<const u8> of_vcpus_;
  std::vector<SampleRun> runs_;
  std::vector<EventCount> counts_;
  std::vector<Task> vcpus_;
  /// Of the run that is being added: the samples by event, and the listed threads by their low
  /// bits.
  std::vector<u32> of_event_;
  std::array<Tid, 256> listed_vcpus_{};
};

}  // namespace reperf
