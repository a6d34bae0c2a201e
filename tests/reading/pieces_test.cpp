#include <gtest/gtest.h>
#include <unistd.h>

#include "base/files/file.h"
#include "format/files/sources/file_source.h"
#include "reading/session/session.h"
#include "support/scratch.h"

namespace reperf {
namespace {

constexpr size_t kSmallPiece = 8 * kKiB;

RecordedEvent event_with_data() {
  EventAttr attr{.sample_type =
                     PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW};
  attr.set(AttrFlag::sample_id_all);
  return {attr, "clock", {}};
}

/// Samples of two alternating CPUs, whose addresses are their times. Many carry data that looks
/// like further samples, and so misleads a worker that guesses where records start.
std::string misleading_records(u64 samples) {
  const SampleLayout layout = event_with_data().layout;
  Sample sample;
  sample.mode = CpuMode::user;
  sample.pid = Pid{7};
  sample.tid = Tid{7};
  const std::string padding(4, '\0');
  sample.raw_data = padding;
  ByteWriter decoys;
  decoys.append(padding);
  for (int count = 0; count < 12; ++count) layout.encode(decoys, sample);

  ByteWriter out;
  for (u64 index = 0; index < samples; ++index) {
    sample.time = Timestamp{1 + index / 100 * 100 + index % 50 * 2 + index / 50 % 2};
    sample.ip = Address{raw(sample.time)};
    sample.raw_data = index % 3 == 0 ? decoys.bytes() : padding;
    layout.encode(out, sample);
    if (index % 100 == 99) out.append(marker_record(RecordType::finished_round));
  }
  return out.bytes();
}

Recording recording_of(const UniqueFd& file) {
  Recording recording;
  recording.events.add(event_with_data());
  recording.source = std::make_unique<FileSource>(
      duplicate(file.get()),
      Section{FileOffset{0}, static_cast<u64>(file_status(file.get()).st_size)});
  return recording;
}

SessionOptions in_small_pieces(unsigned jobs, bool maps) {
  return {.jobs = jobs, .wants_symbols = false, .maps_files = maps, .piece_size = kSmallPiece};
}

std::vector<u64> addresses_in_order(Session& session) {
  std::vector<std::vector<u64>> runs(session.jobs());
  std::vector<u64> all;
  const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
    runs[worker].clear();
    for (const TimedRecord& timed : records)
      runs[worker].push_back(raw(timed.event->layout.ip_of(session.record(timed))));
  };
  session.visit_in_time_order(
      {[] {}, read,
       [&](unsigned worker) { all.insert(all.end(), runs[worker].begin(), runs[worker].end()); }});
  return all;
}

TEST(Pieces, GiveEverySampleOnceWhereverWorkersThinkThatRecordsStart) {
  constexpr u64 kSamples = 6000;
  const UniqueFd file = memory_file(misleading_records(kSamples));
  for (const auto& [jobs, maps] : {std::pair(1U, true), {4U, true}, {3U, false}}) {
    Session session(recording_of(file), in_small_pieces(jobs, maps));
    const std::vector<u64> addresses = addresses_in_order(session);
    ASSERT_EQ(addresses.size(), kSamples);
    for (u64 index = 0; index < kSamples; ++index) ASSERT_EQ(addresses[index], index + 1);
    EXPECT_EQ(session.counts()[RecordType::sample], kSamples);
    EXPECT_EQ(session.counts()[RecordType::finished_round], kSamples / 100);
    EXPECT_FALSE(session.corruption());
  }
}

TEST(Pieces, KeepAllThatPrecedesDamageAndNothingAfterIt) {
  const std::string whole = misleading_records(3000);
  const UniqueFd file = memory_file(whole + std::string(8, '\1').replace(6, 2, 2, '\0') + whole);
  for (const unsigned jobs : {1, 4}) {
    Session session(recording_of(file), in_small_pieces(jobs, true));
    EXPECT_EQ(addresses_in_order(session).size(), 3000U);
    const std::string cause = session.corruption().value_or(Error("none")).what();
    EXPECT_NE(cause.find("impossible size"), std::string::npos) << cause;
  }
}

TEST(Pieces, AreHandedOutOnceAcrossPauses) {
  const UniqueFd file = memory_file(misleading_records(6000));
  Session session(recording_of(file), in_small_pieces(1, true));
  u64 sum = 0;
  int visits = 0;
  const auto add = [&](std::span<const TimedRecord> records, unsigned) {
    for (const TimedRecord& timed : records) sum += raw(timed.moment.time);
  };
  do {
    session.visit_samples(add, {.should_pause = [] { return true; }});
    ++visits;
  } while (session.share_left() > 0);
  EXPECT_EQ(sum, u64{6000} * 6001 / 2);
  EXPECT_GT(visits, 10);
}

TEST(Pieces, OfAFileThatShrinksGiveAnError) {
  const std::string records = misleading_records(6000);
  const auto nearly_all = static_cast<off_t>(records.size() - 20);
  for (const auto& [maps, size] : {std::pair(true, off_t{100}), {true, nearly_all}, {false, 100}}) {
    const UniqueFd file = memory_file(records);
    const off_t new_size = size;
    Session session(recording_of(file), in_small_pieces(1, maps));
    const std::string error = error_of([&] {
      session.visit_samples(
          [&](auto, unsigned) { ASSERT_EQ(::ftruncate(file.get(), new_size), 0); });
    });
    EXPECT_NE(error.find("shrank"), std::string::npos) << error;
  }
}

}  // namespace
}  // namespace reperf
