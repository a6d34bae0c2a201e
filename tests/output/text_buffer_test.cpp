#include "output/text_buffer.h"

#include <gtest/gtest.h>

#include "base/formatted.h"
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

}  // namespace
}  // namespace reperf
