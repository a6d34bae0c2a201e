#include "base/strings/text_buffer.h"

#include <gtest/gtest.h>

#include "base/strings/formatted.h"
#include "support/property.h"

namespace reperf {
namespace {

TEST(TextBuffer, WritesNumbersAsFmtDoes) {
  check_property([](Choices& choose) {
    TextBuffer out;
    std::string expected;
    while (!choose.exhausted()) {
      const u64 bits = choose.any() * 0x9e3779b97f4a7c15;
      const u64 value = bits >> choose.below(64);
      const size_t width = 1 + choose.below(60);
      out.hex(value, width, '0');
      out.decimal(static_cast<i64>(value), width);
      out.hex(value);
      expected += formatted("{0:0{2}x}{1:{2}}{0:x}", value, static_cast<i64>(value), width);
    }
    EXPECT_EQ(out.text(), expected);
  });
}

TEST(TextBuffer, CountsDigitsAtEachPowerOfTen) {
  for (u64 power = 1, exponent = 0; exponent < 20; power *= 10, ++exponent) {
    TextBuffer out;
    out.decimal(power - 1, 5);
    out.decimal(power, 5);
    out.decimal(-static_cast<i64>(power / 10), 5);
    EXPECT_EQ(out.text(),
              formatted("{:5}{:5}{:5}", power - 1, power, -static_cast<i64>(power / 10)));
  }
}

}  // namespace
}  // namespace reperf
