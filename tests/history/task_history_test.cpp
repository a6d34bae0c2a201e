#include "history/task_history.h"

#include <gtest/gtest.h>

#include <array>
#include <map>

#include "reading/session/segment.h"
#include "support/property.h"

namespace reperf {
namespace {

constexpr u64 kAddresses = 40;
constexpr i32 kProcesses = 4;

/// The obvious way: every process's offset for every address, copied at every step.
struct Machine {
  std::array<std::array<u64, kAddresses>, kProcesses + 1> offsets{};
  std::array<CommId, kProcesses + 1> comms{};
};

StateChange random_change(Choices& choose, RecordTime moment, TaskHistory& history,
                          Machine& machine) {
  const auto pid = static_cast<i32>(1 + choose.below(kProcesses));
  const u64 kind = choose.below(8);
  if (kind == 0) {
    // The child's id may have been in use before.
    const auto parent = static_cast<i32>(1 + (pid + choose.below(kProcesses - 1)) % kProcesses);
    const bool already_running = choose.below(4) == 0;
    machine.offsets[pid] = already_running ? machine.offsets[0] : machine.offsets[parent];
    machine.comms[pid] = machine.comms[parent];
    return {moment,
            TaskRecord{Pid{pid}, Pid{parent}, Tid{pid}, Tid{parent}, moment.time, already_running}};
  }
  if (kind == 1)
    return {moment,
            NameChange{Pid{pid}, Tid{pid}, machine.comms[pid] = history.intern(choose.text(3))}};
  const u64 start = choose.below(kAddresses);
  const u64 end = std::min(kAddresses, start + 1 + choose.below(choose.flip() ? 3 : 20));
  const u64 offset = 1000 * (raw(moment.position) + 1);
  for (u64 address = start; address < end; ++address)
    machine.offsets[pid][address] = offset + address - start;
  return {moment, MapChange{Pid{pid}, {Address{start}, Address{end}, offset, nullptr, moment}}};
}

void expect_state(const TaskHistory& history, RecordTime moment, const Machine& machine) {
  for (i32 pid = 1; pid <= kProcesses; ++pid) {
    const TaskView view = history.view(Pid{pid}, Tid{pid}, moment);
    ASSERT_TRUE(view.valid.contains(moment));
    ASSERT_EQ(view.comm, machine.comms[pid]);
    std::array<u64, kAddresses> offsets{};
    for (u64 address = 0; address < kAddresses; ++address) {
      const Region* region = find_region(view.user_regions, Address{address}, moment);
      offsets[address] =
          region != nullptr ? region->offset + (Address{address} - region->start) : 0;
    }
    ASSERT_EQ(offsets, machine.offsets[pid]);
  }
}

TEST(TaskHistory, AnswersForEveryMomentAsAReplayWould) {
  check_property([](Choices& choose) {
    TaskHistory history;
    Machine machine;
    std::map<RecordTime, Machine> replayed;
    for (RecordTime moment; !choose.exhausted();) {
      moment = {moment.time + choose.below(2), moment.position + 2};
      history.apply(random_change(choose, moment, history, machine));
      replayed[{moment.time, moment.position + 1}] = machine;
    }
    for (const auto& [moment, then] : replayed) expect_state(history, moment, then);
  });
}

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

}  // namespace
}  // namespace reperf
