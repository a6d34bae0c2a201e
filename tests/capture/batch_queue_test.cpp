#include <gtest/gtest.h>

#include "capture/draining/batch_queue.h"
#include "format/records/task_records.h"

namespace reperf {
namespace {

TEST(BatchQueue, ReportsWhatItShedsForEachCpuAtTheEndOfItsGap) {
  EventAttr attr{.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU};
  attr.set(AttrFlag::sample_id_all);
  EventList events;
  events.add(RecordedEvent(attr, "clock", {EventId{9}}));
  ByteWriter out;
  for (const auto& [cpu, time] : {std::pair(3, 10U), {3, 30U}, {1, 20U}}) {
    Sample sample;
    sample.cpu = Cpu{cpu};
    sample.time = Timestamp{time};
    events.front().layout.encode(out, sample);
  }
  BatchQueue queue(events, out.size());
  queue.push({out.bytes()});
  queue.push({out.bytes()});
  queue.pop();

  std::vector<std::tuple<i32, u64, u64>> losses;
  const Batch shed = queue.pop().value_or(Batch{});
  for_each_record(shed.records, ByteOrder::native, [&](const Record& record, size_t) {
    ASSERT_EQ(record.type, RecordType::lost);
    EXPECT_EQ(record.cursor().read<EventId>(), EventId{9});
    const Stamp stamp = events.stamp_of(record);
    losses.emplace_back(raw(stamp.cpu), raw(stamp.time), decode_lost_count(record));
  });
  EXPECT_EQ(losses, (decltype(losses){{1, 20, 1}, {3, 30, 2}}));
}

}  // namespace
}  // namespace reperf
