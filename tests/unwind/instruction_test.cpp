#include <gtest/gtest.h>

#include "unwind/instruction.h"

namespace reperf {
namespace {

using namespace std::string_view_literals;

TEST(X86Instruction, HasItsLength) {
  for (const std::string_view code :
       {"\x48\xb8\1\2\3\4\5\6\7\x08"sv,         // movabs $...,%rax
        "\x66\x81\x7c\x24\x08\x34\x12"sv,       // cmpw $0x1234,8(%rsp)
        "\xf7\x05\0\0\0\0\1\0\0\0"sv,           // testl $1,0(%rip)
        "\xf7\xd8"sv,                           // neg %eax
        "\xc4\xe3\x7d\x18\xc1\x01"sv,           // vinsertf128
        "\x8f\x48\x78\xc3\xc8\x38"sv,           // vprotq $56,%xmm8,%xmm9
        "\x62\xf1\x7c\x48\x10\x44\x24\x01"sv,   // vmovups 64(%rsp),%zmm0
        "\x66\x2e\x0f\x1f\x84\0\0\0\0\0"sv}) {  // nopw
    EXPECT_EQ(decode_x86_64(code).value().size, code.size());
    EXPECT_FALSE(decode_x86_64(code.substr(0, code.size() - 1)));
  }
}

TEST(Arm64Instruction, RestoresAFrameRecord) {
  // ldp x29, x30, [sp], #32
  const Instruction pop = decode_arm64("\xfd\x7b\xc2\xa8"sv).value();
  ASSERT_EQ(pop.moves().size(), 3U);
  EXPECT_EQ(pop.moves()[1].kind, Instruction::Move::Kind::load);
  EXPECT_EQ(pop.moves()[1].reg, 30);
  EXPECT_EQ(pop.moves()[1].offset, 8);
  EXPECT_EQ(pop.moves()[2].offset, 32);
  EXPECT_EQ(decode_arm64("\xc0\x03\x5f\xd6"sv).value().flow, Instruction::Flow::ret);
  EXPECT_EQ(decode_arm64("\xff\xff\xff\x97"sv).value().target, -4);
}

}  // namespace
}  // namespace reperf
