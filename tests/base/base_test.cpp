#include <gtest/gtest.h>

#include <numeric>

#include "base/bytes.h"
#include "base/files/file.h"
#include "base/strings/cpu_list.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/text_buffer.h"
#include "base/strings/word_table.h"
#include "base/threads/parallel.h"
#include "base/threads/sorting.h"
#include "support/scratch.h"

namespace reperf {
namespace {

TEST(Text, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> names{"cycles", "task-clock", "cpu-clock"};
  EXPECT_EQ(suggest("cylces", names), "Did you mean 'cycles'? ");
  EXPECT_EQ(suggest("TASK_CLOCK", names), "Did you mean 'task-clock'? ");
  EXPECT_EQ(suggest("banana", names), "");
}

TEST(Text, EscapesControlsButNotOtherUnicode) {
  EXPECT_EQ(printable("a\x1b[2J\nb"), "a\\x1b[2J\\x0ab");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("gr\xc3\xb6\xc3\x9f"
                      "e"),
            "gr\xc3\xb6\xc3\x9f"
            "e");
}

TEST(Text, SplitsAtAnySeparatorAndDropsEmptyPieces) {
  EXPECT_EQ(join(split(",a, b,,c ", ", "), "|"), "a|b|c");
  EXPECT_TRUE(split({}, ",").empty());
  EXPECT_EQ(join(std::vector<std::string>{"", "a", ""}, ","), ",a,");
}

TEST(Text, TrimsAndChangesCaseOnlyInAscii) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
  EXPECT_EQ(lower_case("AZ\xc3\x84"), "az\xc3\x84");
  EXPECT_EQ(upper_case("az\xc3\xa4"), "AZ\xc3\xa4");
}

TEST(WordTable, FindsValuesAndSuggestsWords) {
  constexpr auto kSizes = word_table<int>("size", {{"small", 1}, {"little", 1}, {"large", 2}});
  EXPECT_EQ(kSizes.parse("little"), 1);
  EXPECT_EQ(kSizes.find("smal"), std::nullopt);
  EXPECT_EQ(list_alternatives(kSizes.words, kSizes.word_for(1)),
            "small (default), little or large");
  try {
    ADD_FAILURE() << "parsed as " << kSizes.parse("larg");
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "there is no size 'larg'");
    EXPECT_EQ(error.fix(), "Did you mean 'large'? Write small, little or large.");
  }
}

TEST(Files, MakingDirectoriesReportsItsErrno) {
  EXPECT_FALSE(make_directories("/dev/null/below"));
  EXPECT_EQ(errno, ENOTDIR);
}

TEST(CpuLists, RoundTripWithGaps) {
  EXPECT_EQ(format_cpu_list(parse_cpu_list("8,0-2,3,10-11,2\n")), "0-3,8,10-11");
  for (const char* bad : {"3-1", "a", "1-", "-1", "0-99999999"}) {
    EXPECT_NE(error_of([&] { parse_cpu_list(bad); }), "") << bad;
  }
}

TEST(ByteCursor, RefusesCountsThatOverflow) {
  const std::string bytes(16, '\0');
  ByteCursor in(bytes, ByteOrder::native);
  EXPECT_THROW(in.read_words(u64{1} << 61), Malformed);
  EXPECT_EQ(in.read_words(2).size(), 2U);
  EXPECT_THROW(in.read<u8>(), Malformed);
}

TEST(Parallel, PipelineConsumesInOrderUpToTheFirstFailure) {
  std::vector<size_t> consumed;
  const auto produce = [](size_t item, unsigned) {
    if (item >= 700) throw Error(std::to_string(item));
  };
  EXPECT_EQ(error_of([&] {
              parallel_pipeline(1000, 8, produce,
                                [&](size_t item, unsigned) { consumed.push_back(item); });
            }),
            "700\n");
  std::vector<size_t> expected(700);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(consumed, expected);
}

TEST(Sorting, ByNumberKeepsTheOrderOfEqualKeys) {
  using Item = std::pair<u64, u32>;
  for (const u64 mask : {u64{0x3f0}, ~u64{0}, u64{0xf000'0000'00ff'0000}}) {
    std::vector<Item> items(2000);
    for (u32 index = 0; index < items.size(); ++index)
      items[index] = {index * kOddMixer & mask, index};
    sort_by_number(items, [](const Item& item) { return item.first; });
    EXPECT_EQ(std::ranges::adjacent_find(items, std::greater_equal()), items.end());
  }
}

TEST(TextBuffer, WritesNumbersOfEveryLength) {
  for (u64 value = 1; value < u64{1} << 60; value += value / 37 + 1) {
    for (const u64 near : {value, value / 10 * 10 - 1}) {
      TextBuffer out;
      out.decimal(near, 7, '0');
      out.decimal(-static_cast<i64>(near / 2));
      out.hex(near, 10);
      ASSERT_EQ(out.text(), formatted("{:07}{}{:10x}", near, -static_cast<i64>(near / 2), near));
    }
  }
}

TEST(Parallel, SortsLargeInputs) {
  std::vector<u32> numbers(50'000);
  for (u32 i = 0; i < numbers.size(); ++i) numbers[i] = i * 7919 % 50'000;
  parallel_sort(std::span(numbers), 8, std::less<>());
  for (u32 i = 0; i < numbers.size(); ++i) ASSERT_EQ(numbers[i], i);
}

}  // namespace
}  // namespace reperf
