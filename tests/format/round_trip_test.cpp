// Whatever the encoder writes, in either byte order, decodes to the same values.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "format/files/recording.h"
#include "format/files/writers/file_writer.h"
#include "format/records/stat_records.h"
#include "format/records/task_records.h"
#include "format/tracepoints/tracing_data.h"
#include "support/random_recording.h"

namespace reperf {
namespace {

void in_both_orders(const std::function<void(Choices&, ByteOrder)>& trial) {
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big})
    check_property([&](Choices& choose) { trial(choose, order); });
}

/// Encodes one record and gives it to `decode`, whose result must equal `value`.
template <class T, class Encode, class Decode>
void expect_round_trip(const T& value, ByteOrder order, Encode encode, Decode decode) {
  ByteWriter out(order);
  encode(out, value);
  const Record record = Record::at(out.bytes().data(), order);
  EXPECT_EQ(record.size(), out.size());
  EXPECT_TRUE(decode(record) == value);
}

std::vector<u64> values_of(const Sample& s) {
  std::vector<u64> values{raw(s.mode),
                          raw(s.ip),
                          raw(s.addr),
                          s.period,
                          s.deferral_cookie.value_or(1),
                          s.branch_hw_index,
                          s.user_regs.abi,
                          s.user_stack_used,
                          s.weight,
                          s.data_src,
                          s.transaction,
                          s.interrupt_regs.abi,
                          s.phys_addr,
                          s.cgroup,
                          s.data_page_size,
                          s.code_page_size};
  for (const Words& words :
       {s.callchain, s.branches, s.branch_counters, s.user_regs.values, s.interrupt_regs.values}) {
    values.push_back(words.size());
    for (size_t i = 0; i < words.size(); ++i) values.push_back(words[i]);
  }
  for (const Bytes bytes : {s.raw_data, s.user_stack, s.aux})
    values.insert(values.end(), bytes.begin(), bytes.end());
  for (size_t i = 0; i < s.counters.size(); ++i) {
    const CounterValue counter = s.counters[i];
    values.insert(values.end(),
                  {counter.value, counter.enabled, counter.running, raw(counter.id), counter.lost});
  }
  return values;
}

TEST(RoundTrip, SamplesWithAnyFields) {
  in_both_orders([](Choices& choose, ByteOrder order) {
    const EventAttr attr = random_attr(choose);
    const SampleLayout layout(attr);
    std::string storage;
    // Its words are in the other order, so the encoder has to convert them.
    const Sample sample = random_sample(
        choose, attr, order == ByteOrder::big ? ByteOrder::little : ByteOrder::big, storage);
    ByteWriter out(order);
    layout.encode(out, sample);
    const Record record = Record::at(out.bytes().data(), order);
    Sample decoded;
    layout.decode_head(record, decoded);
    layout.decode_tail(record, decoded);
    EXPECT_TRUE(static_cast<const Stamp&>(decoded) == sample);
    EXPECT_EQ(values_of(decoded), values_of(sample));

    ByteWriter trailer(order);
    layout.encode_trailer(trailer, sample);
    const auto encode = [&](ByteWriter& to, const Stamp&) {
      encode_lost_samples(to, 1, trailer.bytes());
    };
    expect_round_trip(
        attr.has(AttrFlag::sample_id_all) ? static_cast<const Stamp&>(sample) : Stamp{}, order,
        encode, [&](const Record& r) { return layout.decode_trailer(r); });
  });
}

TEST(RoundTrip, RecordsOfTasks) {
  in_both_orders([](Choices& choose, ByteOrder order) {
    const std::string name = choose.text(40);
    const auto pid = static_cast<Pid>(choose.any());
    const auto tid = static_cast<Tid>(choose.any());
    MmapRecord mmap{choose.flip(), CpuMode::user,         choose.flip(), pid,
                    tid,           Address{choose.any()}, choose.any(),  FileOffset{choose.any()}};
    mmap.path = name;
    if (mmap.extended) {
      choose.flip() ? void(mmap.file = {1, 2, choose.any(), choose.any()})
                    : void(mmap.build_id = BuildId("x" + choose.text(19)));
      mmap.protection = mmap.flags = static_cast<u32>(choose.any());
    }
    expect_round_trip(
        mmap, order, [](ByteWriter& out, const auto& value) { encode_mmap(out, value, {}); },
        decode_mmap);
    expect_round_trip(
        CommRecord{pid, tid, choose.flip(), name}, order,
        [](ByteWriter& out, const auto& value) { encode_comm(out, value, {}); }, decode_comm);
    expect_round_trip(
        TaskRecord{pid, Pid{3}, tid, Tid{4}, Timestamp{choose.any()}, choose.flip()}, order,
        [](ByteWriter& out, const auto& value) { encode_task(out, RecordType::fork, value, {}); },
        decode_task);
    expect_round_trip(
        choose.any(), order,
        [](ByteWriter& out, u64 count) { encode_lost_samples(out, count, {}); }, decode_lost_count);
  });
}

TEST(RoundTrip, RecordsOfCounts) {
  in_both_orders([](Choices& choose, ByteOrder order) {
    const EventId id{choose.any()};
    for (const EventUpdate& update : {EventUpdate{.id = id, .unit = choose.text(9)},
                                      {.id = id, .scale = 0.125},
                                      {.id = id, .name = choose.text(9)}}) {
      expect_round_trip(update, order, encode_event_update, decode_event_update);
    }
    expect_round_trip(std::vector<NamedThread>{{Tid::none, ""}, {Tid{7}, choose.text(15)}}, order,
                      encode_thread_map, decode_thread_map);
    expect_round_trip(CpuList{Cpu::any, Cpu{static_cast<i32>(choose.below(8192))}}, order,
                      encode_cpu_map, decode_cpu_map);
    expect_round_trip(StatConfig{choose.any(), choose.any(), choose.flip()}, order,
                      encode_stat_config, decode_stat_config);
    expect_round_trip(StatRecord{{choose.any(), choose.any(), choose.any(), id}, Cpu{5}, 6}, order,
                      encode_stat, decode_stat);
    expect_round_trip(StatRound{choose.flip(), choose.any()}, order, encode_stat_round,
                      decode_stat_round);
  });
}

TEST(RoundTrip, TracingData) {
  in_both_orders([](Choices& choose, ByteOrder order) {
    const TracingData data{
        order,
        4,
        4096,
        choose.text(20),
        choose.text(20),
        {{"ftrace", {choose.text(9)}}, {"s" + choose.text(5), {choose.text(9), "b"}}},
        choose.text(9)};
    EXPECT_TRUE(decode_tracing_data(encode_tracing_data(data)) == data);
  });
}

TEST(RoundTrip, FilesWithEventsAndFeatures) {
  in_both_orders([](Choices& choose, ByteOrder order) {
    EventList events;
    events.add(RecordedEvent(random_attr(choose), "a" + choose.text(80),
                             {EventId{1}, EventId{choose.any() | 4}}));
    events.add(RecordedEvent(random_attr(choose), "b" + choose.text(80), {EventId{2}}));
    const Features features = random_features(choose);
    ByteWriter records(order);
    encode_comm(records, {Pid{1}, Tid{2}, false, choose.text(15)}, {});
    UniqueFd file(::memfd_create("recording", 0));
    FileWriter writer(file.get(), "recording", events, {}, order);
    writer.append(records.bytes());
    writer.finish(features, {});

    const Recording recording = open_recording(std::move(file), "recording");
    EXPECT_TRUE(recording.header.order == order && recording.features == features);
    EXPECT_EQ(as_text(recording.source->peek().bytes),
              records.bytes() + marker_record(RecordType::finished_round, order));
    ASSERT_EQ(recording.events.size(), 2U);
    for (const RecordedEvent& event : events) {
      const RecordedEvent& decoded = recording.events[event.index];
      EXPECT_TRUE(decoded.attr == event.attr && decoded.name == event.name &&
                  decoded.ids == event.ids);
    }
  });
}

TEST(ByteOrders, BitFieldsStartAtTheTopInBigEndianFiles) {
  EventAttr attr{.precise_ip = 1};
  attr.set(AttrFlag::disabled);
  ByteWriter out(ByteOrder::big);
  encode_attr(out, attr);
  EXPECT_EQ(load<u64>(&out.bytes()[40], ByteOrder::big), u64{1} << 63 | u64{1} << 47);
}

TEST(ByteOrders, FeatureBitsOfA32BitBigEndianWriter) {
  ByteWriter out(ByteOrder::big);
  encode_file_header(out, {});
  out.patch(72, u32{0b11100});
  EXPECT_EQ(decode_file_header(out.bytes()).value_or(FileHeader{}).features, FeatureSet(0b11100));
}

}  // namespace
}  // namespace reperf
