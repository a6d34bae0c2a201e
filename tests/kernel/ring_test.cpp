#include "kernel/opening/ring.h"

#include <gtest/gtest.h>

#include <deque>
#include <numeric>

#include "format/records/record.h"
#include "support/property.h"

namespace reperf {
namespace {

TEST(Ring, GivesBackEveryRecordAcrossWrapAround) {
  check_property([](Choices& choose) {
    std::vector<char> data(size_t{64} << choose.below(4));
    perf_event_mmap_page control{};
    // Also start where the 64-bit counters themselves are about to wrap.
    control.data_head = control.data_tail =
        choose.flip() ? 8 * choose.below(100) : 0 - 8 * choose.below(100);
    RingReader reader(&control, data);
    std::string written;
    std::string drained;
    size_t least_room = data.size();
    while (!choose.exhausted()) {
      ByteWriter record;
      encode_record(record, RecordType::sample, 0,
                    [&] { record.write_padded(choose.text(50), 8); });
      const bool fits = control.data_head - control.data_tail + record.size() <= data.size();
      if (!fits || choose.below(4) == 0) reader.drain_into(drained);
      for (const char byte : record.bytes()) data[control.data_head++ % data.size()] = byte;
      written += record.bytes();
      least_room = std::min<u64>(least_room, data.size() - (control.data_head - control.data_tail));
    }
    reader.drain_into(drained);
    EXPECT_EQ(drained, written);
    EXPECT_EQ(reader.least_room(), least_room);
    EXPECT_EQ(control.data_tail, control.data_head);
  });
}

TEST(Ring, OverwrittenOneGivesTheNewestWholeRecordsOnce) {
  check_property([](Choices& choose) {
    std::vector<char> data(size_t{64} << choose.below(4));
    perf_event_mmap_page control{};
    RingReader reader(&control, data);
    // Those since the last drain that have not been overwritten.
    std::deque<std::string> kept;
    size_t kept_size = 0;
    while (!choose.exhausted()) {
      ByteWriter record;
      encode_record(record, RecordType::sample, 0,
                    [&] { record.write_padded(choose.text(50), 8); });
      control.data_head -= record.size();
      for (size_t i = 0; i < record.size(); ++i)
        data[(control.data_head + i) % data.size()] = record.bytes()[i];
      kept_size += kept.emplace_back(record.bytes()).size();
      for (; kept_size > data.size(); kept.pop_front()) kept_size -= kept.front().size();
      if (choose.below(6) != 0) continue;
      std::string drained;
      EXPECT_EQ(reader.drain_backward_into(drained), std::exchange(kept_size, 0));
      EXPECT_EQ(drained, std::accumulate(kept.begin(), kept.end(), std::string()));
      kept.clear();
    }
  });
}

TEST(Ring, AuxAreaWrapsAndTellsItsOffset) {
  const std::string area = "cd....ab";
  perf_event_mmap_page control{};
  control.aux_tail = 14;
  control.aux_head = 18;
  std::string bytes;
  EXPECT_EQ(RingReader(&control, {}).drain_aux_into(area, bytes), 14U);
  EXPECT_EQ(bytes, "abcd");
  EXPECT_EQ(control.aux_tail, 18U);
}

}  // namespace
}  // namespace reperf
