#include "capture/recording/stack_scrubber.h"

#include <algorithm>
#include <limits>
#include "unwind/unwinder.h"

namespace reperf {
namespace {

class StackScrubber {
 public:
  StackScrubber(const EventList& events, const Features& features)
      : events_(events),
        description_{.features = features, .modified = {std::numeric_limits<time_t>::max(), 0}},
        tasks_(events) {}

  void scrub(std::span<char> records) {
    // The history of every task that ever ran would grow without end.
    constexpr u64 kMostChanges = 50'000;
    if (!state_ || changes_ > kMostChanges) {
      state_.reset();
      state_.emplace(description_);
      learn(tasks_.replay());
      changes_ = 0;
    }
    for_each_record(records, ByteOrder::native,
                    [&](const Record& record, size_t) { tasks_.add(record); });
    tasks_.end_round();
    learn(records);

    Resolver resolver(state_->history, state_->binaries, Naming::none);
    for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
      const RecordedEvent* event =
          record.type == RecordType::sample ? events_.of_sample(record) : nullptr;
      if (event == nullptr || !event->attr.samples(PERF_SAMPLE_STACK_USER)) return;
      Sample sample;
      event->layout.decode_head(record, sample);
      event->layout.decode_tail(record, sample);
      if (Unwinder::applies_to(sample))
        scrub_copy(
            resolver, state_->unwinder, sample,
            records.subspan(sample.user_stack.data() - records.data(), sample.user_stack.size()));
    });
  }

 private:
  struct State {
    explicit State(const Recording& description)
        : binaries(description, {}), unwinder(binaries.architecture(), ByteOrder::native) {}

    BinaryCatalog binaries;
    TaskHistory history;
    Unwinder unwinder;
  };

  void learn(Bytes records) {
    State& state = state_.value();
    std::vector<StateChange> changes;
    for_each_record(records, ByteOrder::native, [&](const Record& record, size_t offset) {
      const bool maps = record.type == RecordType::mmap2 && record.mode() == CpuMode::user;
      if (!maps && record.type != RecordType::fork) return;
      const RecordTime moment{events_.stamp_of(record).time, Position{offset}};
      if (!maps) return changes.push_back({moment, decode_task(record)});
      const MapChange change = state.binaries.describe(decode_mmap(record), moment);
      if (change.region.start != change.region.end) changes.push_back({moment, change});
    });
    std::sort(changes.begin(), changes.end(),
              [](const StateChange& a, const StateChange& b) { return a.moment < b.moment; });
    for (const StateChange& change : changes) state.history.apply(change);
    changes_ += changes.size();
  }

  void scrub_copy(Resolver& resolver, Unwinder& unwinder, const Sample& sample,
                  std::span<char> copy) {
    resolver.enter(sample.pid, sample.tid, {sample.time, kEndOfTime.position});
    frames_.clear();
    used_.clear();
    const UnwindResult result = unwinder.unwind(resolver, sample, copy.size(), frames_, &used_);
    const bool understood = !result.guessed && (result.end == StackEnd::complete ||
                                                result.end == StackEnd::copy_too_small);
    // Beyond the part that the kernel filled lies whatever the ring held before.
    if (!understood) copy = copy.subspan(sample.user_stack_used);
    if (!understood) used_.clear();
    std::sort(used_.begin(), used_.end());
    size_t cleared = 0;
    for (const size_t word : used_) {
      if (word > cleared) std::fill_n(&copy[cleared], word - cleared, '\0');
      cleared = word + sizeof(u64);
    }
    std::fill(copy.begin() + static_cast<std::ptrdiff_t>(cleared), copy.end(), '\0');
  }

  const EventList& events_;
  Recording description_;
  TaskTable tasks_;
  std::optional<State> state_;
  u64 changes_ = 0;
  std::vector<Frame> frames_;
  std::vector<u32> used_;
};

}  // namespace

RecordRewriter make_stack_scrubber(const EventList& events, const Features& features) {
  if (!events.samples(PERF_SAMPLE_STACK_USER)) return {};
  return [scrubber = std::make_shared<StackScrubber>(events, features)](std::span<char> records) {
    scrubber->scrub(records);
  };
}

}  // namespace reperf
