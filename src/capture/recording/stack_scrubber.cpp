#include "capture/recording/stack_scrubber.h"

#include <algorithm>
#include <limits>
#include "capture/draining/native_records.h"
#include "capture/recording/history_feed.h"
#include "unwind/unwinder.h"

namespace reperf {
namespace {

class StackScrubber {
 public:
  explicit StackScrubber(const Recording& capture)
      : events_(capture.events),
        feed_(capture, events_, WritesState::no),
        unwinder_(fresh_unwinder()) {}

  void scrub(std::span<char> records) {
    TaskHistory& history = feed_.history();
    if (feed_.end_round()) unwinder_ = fresh_unwinder();

    for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
      if (record.type != RecordType::sample) feed_.add(record);
    });
    // The samples are written now, so they cannot wait for the next round's mappings.
    history.advance(kEndOfTime);
    Resolver resolver(history, history.binaries(), Naming::none);
    for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
      const RecordedEvent* event = sampled_event(record, events_);
      if (event == nullptr || !event->attr.samples(PERF_SAMPLE_STACK_USER)) return;
      Sample sample;
      event->layout.decode_head(record, sample);
      event->layout.decode_tail(record, sample);
      if (Unwinder::applies_to(sample))
        scrub_copy(
            resolver, sample,
            records.subspan(sample.user_stack.data() - records.data(), sample.user_stack.size()));
    });
  }

 private:
  /// An unwinder caches rules by binary, and the history may forget binaries.
  Unwinder fresh_unwinder() {
    return {feed_.history().binaries().architecture(), ByteOrder::native};
  }

  void scrub_copy(Resolver& resolver, const Sample& sample, std::span<char> copy) {
    resolver.enter(sample.pid, sample.tid, {sample.time, kEndOfTime.position});
    frames_.clear();
    used_.clear();
    const UnwindResult result = unwinder_.unwind(resolver, sample, copy.size(), frames_, &used_);
    const bool understood =
        !result.guessed &&
        (result.end == StackEnd::complete || result.end == StackEnd::copy_too_small ||
         result.end == StackEnd::alternate_stack || result.end == StackEnd::unreadable_page);
    const size_t word_size =
        sample.user_regs.abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(u32) : sizeof(u64);
    // Beyond the part that the kernel filled lies whatever the ring held before.
    if (!understood) {
      copy = copy.subspan(sample.user_stack_used);
      used_.clear();
    }
    std::sort(used_.begin(), used_.end());
    size_t cleared = 0;
    for (const size_t word : used_) {
      if (word > cleared) std::fill_n(&copy[cleared], word - cleared, '\0');
      cleared = std::max(cleared, word + word_size);
    }
    std::fill(copy.begin() + static_cast<std::ptrdiff_t>(cleared), copy.end(), '\0');
  }

  const EventList& events_;
  HistoryFeed feed_;
  Unwinder unwinder_;
  std::vector<Frame> frames_;
  std::vector<u32> used_;
};

}  // namespace

RecordRewriter make_stack_scrubber(const Recording& capture) {
  if (!capture.events.samples(PERF_SAMPLE_STACK_USER)) return {};
  return [scrubber = std::make_shared<StackScrubber>(capture)](std::span<char> records) {
    scrubber->scrub(records);
  };
}

}  // namespace reperf
