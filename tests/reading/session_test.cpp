#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "format/records/task_records.h"
#include "reading/session/session.h"
#include "support/property.h"
#include "support/scratch.h"

namespace reperf {
namespace {

TEST(Slices, DeliverEveryRecordOnceAndInOrder) {
  check_property([](Choices& choose) {
    std::vector<Segment> segments;
    std::map<Position, std::vector<RecordTime>> records;
    size_t count = 0;
    for (Position position{}; !choose.exhausted(); position = position + segments.back().size) {
      Segment& segment =
          segments.emplace_back(Segment{position, static_cast<u32>(8 + choose.below(100 * kKiB))});
      const u64 base = choose.below(100);
      for (u64 index = 0; index < 3; ++index, ++count) {
        const Timestamp time{base + choose.below(30)};
        records[position].push_back({time, position + index});
        segment.earliest = std::min(segment.earliest, time);
        segment.latest = std::max(segment.latest, time);
      }
    }
    std::vector<RecordTime> delivered;
    for (const Slice& slice : cut_into_slices(segments, kEndOfTime)) {
      const auto start = static_cast<std::ptrdiff_t>(delivered.size());
      for (const Slice::Part& part : slice.parts) {
        for (const RecordTime moment : records[part.segment->position]) {
          if (Interval{part.from, slice.until}.contains(moment)) delivered.push_back(moment);
        }
      }
      std::sort(delivered.begin() + start, delivered.end());
    }
    EXPECT_EQ(delivered.size(), count);
    EXPECT_TRUE(std::adjacent_find(delivered.begin(), delivered.end(), std::greater_equal<>()) ==
                delivered.end());
  });
}

constexpr u64 kStreamBlocks = 40;
constexpr u64 kSamplesPerBlock = 500;

/// A stream without round markers whose blocks come latest first. Each block starts by renaming the
/// thread to its number.
class BackwardStream : public RecordSource {
 public:
  explicit BackwardStream(const SampleLayout& layout) {
    for (u64 block_number = kStreamBlocks; block_number-- > 0;) {
      Sample sample;
      sample.pid = Pid{7};
      sample.tid = Tid{7};
      sample.mode = CpuMode::user;
      sample.time = Timestamp{1 + block_number * kSamplesPerBlock};
      ByteWriter trailer;
      layout.encode_trailer(trailer, sample);
      ByteWriter out;
      encode_comm(out, {sample.pid, sample.tid, false, std::to_string(block_number)},
                  trailer.bytes());
      for (u64 index = 0; index < kSamplesPerBlock; ++index, sample.time = sample.time + 1)
        layout.encode(out, sample);
      blocks_.push_back(std::make_shared<std::string>(out.bytes()));
    }
  }

  Window peek() override {
    if (next_ == blocks_.size()) return {{}, position_};
    return {*blocks_[next_], position_, blocks_[next_]};
  }
  u64 consume(u64 size) override {
    position_ = position_ + size;
    ++next_;
    return size;
  }
  void reread(Position /*position*/, std::span<char> /*buffer*/) const override { FAIL(); }
  [[nodiscard]] bool would_block() const override { return true; }
  [[nodiscard]] std::string describe(Position /*position*/) const override { return ""; }

  /// The blocks that a reader still holds.
  [[nodiscard]] auto held() const {
    return std::count_if(blocks_.begin(), blocks_.end(),
                         [](const auto& block) { return block.use_count() > 1; });
  }

 private:
  std::vector<std::shared_ptr<std::string>> blocks_;
  size_t next_ = 0;
  Position position_{};
};

Recording backward_recording() {
  EventAttr attr{.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
  attr.set(AttrFlag::sample_id_all);
  Recording recording;
  recording.events.add(RecordedEvent(attr, "clock", {}));
  recording.source = std::make_unique<BackwardStream>(recording.events.front().layout);
  return recording;
}

TEST(Session, KeepsOrderAndNamesWhenMoreWaitsThanMemoryMayHold) {
  Session session(backward_recording(), {.wants_symbols = false, .most_bytes_waiting = 40 * kKiB});
  const auto& stream = dynamic_cast<const BackwardStream&>(*session.recording().source);
  u64 seen = 0;
  int batches = 0;
  const auto check = [&](std::span<const TimedRecord> records, unsigned) {
    EXPECT_LE(stream.held(), 3);
    for (const TimedRecord& timed : records) {
      if (session.record(timed).type != RecordType::sample) continue;
      Sample sample;
      session.decode_head(timed, sample);
      ASSERT_EQ(raw(sample.time), seen + 1);
      const CommId comm = session.history().view(sample.pid, sample.tid, timed.moment).comm;
      ASSERT_EQ(session.history().name(comm), std::to_string(seen++ / kSamplesPerBlock));
    }
  };
  session.visit_in_time_order({[&] { ++batches; }, check, [](unsigned) {}});
  EXPECT_EQ(seen, kStreamBlocks * kSamplesPerBlock);
  EXPECT_EQ(batches, 1);
}

TEST(SessionDeathTest, SaysWhatToDoIfItCannotSpill) {
  const auto spill_nowhere = [] {
    const Scratch scratch;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): a death test runs in a process of its own
    ::setenv("TMPDIR", scratch.path("absent").c_str(), 1);
    Session session(backward_recording(), {.wants_symbols = false, .most_bytes_waiting = 1});
    return error_of([&] { session.visit_samples([](auto, unsigned) {}); });
  };
  EXPECT_EXIT(std::_Exit(std::fputs(spill_nowhere().c_str(), stderr) < 0),
              testing::ExitedWithCode(0), "absent.*Set TMPDIR");
}

}  // namespace
}  // namespace reperf
