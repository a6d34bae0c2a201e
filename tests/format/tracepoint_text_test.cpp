#include "format/tracepoints/tracepoint_text.h"

#include <gtest/gtest.h>

#include "fuzz/targets.h"

namespace reperf {
namespace {

constexpr std::string_view kFields =
    "name: sample\nID: 7\nformat:\n"
    "\tfield:int number;\toffset:0;\tsize:4;\tsigned:1;\n"
    "\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\tfield:unsigned long args[2];\toffset:8;\tsize:16;\tsigned:0;\n"
    "\tfield:u8 address[4];\toffset:24;\tsize:4;\tsigned:0;\n"
    "\tfield:const char * reason;\toffset:28;\tsize:8;\tsigned:0;\n\nprint fmt: ";

std::string printed(std::string_view print_format, ByteOrder order = ByteOrder::big,
                    size_t data_size = 64) {
  const TracepointCatalog catalog(
      encode_tracing_data({.long_size = 8,
                           .formats = {{"test", {std::string(kFields).append(print_format)}}},
                           .printk_formats = "0x50 : \"idle\"\n"}));
  ByteWriter data(order);
  data.write_all(i32{-5}, u32{4 << 16 | 36}, u64{0}, u64{0x1b}, u8{10}, u8{0}, u8{0}, u8{1},
                 u64{0x50});
  data.write_padded("a\x1b", 28);
  TextBuffer out;
  TracepointPrinter(catalog, *catalog.find(7), order)
      .write(out, Bytes(data.bytes()).first(data_size), [](TextBuffer& to, Address address, bool) {
        if (address == Address{0x1b}) to.put("function");
        return address == Address{0x1b};
      });
  return std::string(out.text());
}

TEST(TracepointText, FormatsNumbersAsPrintfDoes) {
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
    EXPECT_EQ(
        printed(
            R"("%d %u %hhx|%5d|%-4d|%04d|%#lx %#x %#o %.3X %c %*d%%", REC->number, REC->number, REC->number, REC->number, REC->number,
                         REC->number, REC->args[1], 0, 8, 171, 'x', 3, 1)",
            order),
        "-5 4294967291 fb|   -5|-5  |-005|0x1b 0 010 0AB x   1%");
  }
}

TEST(TracepointText, FollowsCsPrecedenceAndCasts) {
  EXPECT_EQ(
      printed(
          R"("%d %d %u %s" "!", 1 + 2 * 3 << 1, (u8)REC->number, (unsigned int) ((REC)->args[1] & ~3UL) / sizeof(int), !REC->args[0] && 1 ? "y" : "n")"),
      "14 251 6 y!");
}

TEST(TracepointText, HasTheKernelsHelpers) {
  EXPECT_EQ(
      printed(R"("%s %s %s", __print_flags(REC->args[1], "|", {1, "A"}, {(1 << 1), "B"}, {4, "C"}),
                       __print_symbolic(REC->args[1], {UNKNOWN, "no"}, {27, "yes"}, {-1, ((void *)0)}), __print_symbolic(0, {UNKNOWN, "no"}))"),
      "A|B|0x18 yes 0x0");
  EXPECT_EQ(
      printed(
          R"("%pI4 %s %s %s %ps %pS %p %s", REC->address, __print_hex(REC->address, 2), __print_array(REC->args, 2, 8), REC->reason,
                       REC->args[1], (void *)1, REC->args[0], __get_str(path))"),
      "10.0.0.1 0a 00 0 27 idle function 0x1 (nil) a\\x1b");
}

TEST(TracepointText, ListsTheFieldsOfAFormatThatItCannotFollow) {
  for (const char* format : {R"("%d", helper(REC->number))", R"("%d %d", 1)", R"("%n", 1)",
                             R"("%d", REC->absent)", "\"unclosed", ""}) {
    EXPECT_TRUE(
        printed(format).starts_with("[FAILED TO PARSE] number=-5 path=ARRAY[61, 1b, 00, 00] args="))
        << format;
  }
}

TEST(TracepointText, NeverReadsBeyondTheDataNorDividesByZero) {
  EXPECT_EQ(
      printed(
          R"("%d %d %d [%s] %.9s", 1 / REC->args[0], REC->args[99999999], REC->args[1], __get_str(path), __print_hex(REC->address, -1))",
          ByteOrder::big, 20),
      "0 0 0 [] ");
  exercise_tracepoint(std::string(kFields) + "\"%d\", " + std::string(30'000, '(') + "1");
}

}  // namespace
}  // namespace reperf
