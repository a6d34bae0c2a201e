#include "kernel/ring.h"

#include <gtest/gtest.h>

#include "format/record.h"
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
    while (!choose.exhausted()) {
      ByteWriter record;
      encode_record(record, RecordType::sample, 0,
                    [&] { record.write_padded(choose.text(50), 8); });
      const bool fits = control.data_head - control.data_tail + record.size() <= data.size();
      if (!fits || choose.below(4) == 0) reader.drain_into(drained);
      for (const char byte : record.bytes()) data[control.data_head++ % data.size()] = byte;
      written += record.bytes();
    }
    reader.drain_into(drained);
    EXPECT_EQ(drained, written);
    EXPECT_EQ(control.data_tail, control.data_head);
  });
}

}  // namespace

}  // namespace reperf
