#include <gtest/gtest.h>

#include <map>

#include "analysis/profile/stacks/stack_table.h"
#include "reading/session/timed_record.h"
#include "support/property.h"

namespace reperf {
namespace {

TEST(RunMerger, SortsByTimeAndThenByPosition) {
  check_property([](Choices& choose) {
    // Times far apart leave no room for an index in a key.
    const u64 range = std::array<u64, 3>{20, 5000, ~u64{0}}[choose.below(3)];
    std::vector<TimedRecord> records;
    std::vector<RecordTime> expected;
    while (!choose.exhausted()) {
      expected.push_back({Timestamp{choose.below(range)}, Position{records.size()}});
      records.emplace_back(expected.back(), nullptr, nullptr);
    }
    std::sort(expected.begin(), expected.end());
    RunMerger merger;
    std::vector<RecordTime> merged;
    for (const TimedRecord& record : merger.merge(records)) merged.push_back(record.moment);
    EXPECT_TRUE(merged == expected);
  });
}

TEST(IndexTable, TellsApartItemsWithOneHash) {
  IndexTable table;
  for (const bool again : {false, true}) {
    for (u32 item = 0; item < 1000; ++item) {
      // The highest hashes are at the table's end, so the search wraps around.
      EXPECT_EQ(
          table.find_or_add(~(item % 3), again ? 5000 : item, [&](u32 at) { return at == item; }),
          item);
    }
  }
  EXPECT_EQ(table.find(7, [](u32) { return true; }), IndexTable::kNone);
}

using Sums = std::map<std::vector<u64>, u64>;

void add_periods(const Profile& profile, Sums& sums) {
  for (const Stack& stack : profile.stacks) {
    std::vector<u64> key{profile.place(stack.origin.self).offset};
    for (const PlaceId frame : profile.chain(stack)) key.push_back(profile.place(frame).offset);
    sums[key] += stack.weight.period;
  }
}

TEST(StackTable, SumsEqualStacksAndNoOthers) {
  check_property([](Choices& choose) {
    StackTable table;
    table.intern(LabelSet{});
    Profile batch;
    Sums expected;
    const auto any_place = [&] {
      batch.places.push_back({.offset = choose.below(3)});
      return PlaceId{static_cast<u32>(batch.places.size() - 1)};
    };
    while (!choose.exhausted()) {
      const Stack stack{{.self = any_place()},
                        static_cast<u32>(batch.frames.size()),
                        static_cast<u32>(choose.below(3)),
                        {1, choose.below(100)}};
      for (u32 frame = 0; frame < stack.frame_count; ++frame) batch.frames.push_back(any_place());
      batch.stacks.push_back(stack);
      if (choose.below(5) != 0) continue;
      add_periods(batch, expected);
      table.absorb_batch(batch);
    }
    const Profile profile = table.take();
    Sums found;
    add_periods(profile, found);
    EXPECT_EQ(found, expected);
    EXPECT_EQ(profile.stacks.size(), expected.size());
    EXPECT_LE(profile.places.size(), 3U);
  });
}

}  // namespace
}  // namespace reperf
