#include "base/bytes.h"
#include "unwind/instruction.h"

namespace reperf {
namespace {

using Arm64Flow = Instruction::Flow;
using Arm64Move = Instruction::Move::Kind;

constexpr u8 kArm64Link = 30;
/// As an address this is the stack pointer, and as data it is zero.
constexpr u8 kArm64StackOrZero = 31;

u8 arm64_register(u32 word, unsigned shift) { return (word >> shift) & 31; }

i64 signed_field(u32 word, unsigned shift, unsigned width) {
  return static_cast<i32>(word << (32 - shift - width)) >> (32 - width);
}

bool describe_arm64_flow(u32 word, Instruction& result) {
  if ((word & 0x7c000000) == 0x14000000) {
    result.flow = word >> 31 != 0 ? Arm64Flow::call : Arm64Flow::jump;
    result.target = 4 * signed_field(word, 0, 26);
  } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
    // B.cond and CBZ, or TBZ with its shorter reach.
    result.flow = Arm64Flow::branch;
    result.target = 4 * signed_field(word, 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19);
  } else if (word == 0xd61f0220) {
    // PLT stubs end in "br x17".
    result.flow = Arm64Flow::linked_jump;
  } else if ((word & 0xfe9f0000) == 0xd61f0000) {
    constexpr std::array kByOperation{Arm64Flow::indirect_jump, Arm64Flow::indirect_call,
                                      Arm64Flow::ret, Arm64Flow::trap};
    result.flow = kByOperation[(word >> 21) & 3];
  } else if ((word & 0xffe00000) == 0xd4200000 || word >> 16 == 0) {
    result.flow = Arm64Flow::trap;
  }
  if (result.calls()) result.add({Arm64Move::clobber, kArm64Link});
  return result.flow != Arm64Flow::next;
}

/// LDP, STP, LDR and STR. `indexing` is 1 to change the base after the access, and 3 before it.
void describe_arm64_transfer(u32 word, bool pair, i64 offset, u32 indexing, Instruction& result) {
  const u8 base = arm64_register(word, 5);
  const bool general_words = (word & 0x04000000) == 0 && word >> 30 == (pair ? 2 : 3);
  for (unsigned index = 0; general_words && index < (pair ? 2U : 1U); ++index) {
    const u8 reg = arm64_register(word, 10 * index);
    if (reg == kArm64StackOrZero) continue;
    result.add({(word & 0x00400000) != 0 ? Arm64Move::load : Arm64Move::store, reg, base,
                (indexing == 1 ? 0 : offset) + 8 * i64{index}});
  }
  if ((indexing & 1) != 0) result.add({Arm64Move::add, base, base, offset});
}

void describe_arm64_moves(u32 word, Instruction& result) {
  const u8 destination = arm64_register(word, 0);
  if ((word & 0xbf800000) == 0x91000000) {
    const i64 amount = i64{(word >> 10) & 0xfff} << ((word & 0x00400000) != 0 ? 12 : 0);
    result.add({Arm64Move::add, destination, arm64_register(word, 5),
                (word & 0x40000000) != 0 ? -amount : amount});
  } else if ((word & 0x3a000000) == 0x28000000) {
    const i64 scale = 4 << ((word & 0x04000000) != 0 ? word >> 30 : word >> 31);
    describe_arm64_transfer(word, true, scale * signed_field(word, 15, 7), (word >> 23) & 3,
                            result);
  } else if ((word & 0x3b200000) == 0x38000000) {
    describe_arm64_transfer(word, false, signed_field(word, 12, 9), (word >> 10) & 3, result);
  } else if ((word & 0xff800000) == 0xf9000000) {
    describe_arm64_transfer(word, false, 8 * i64{(word >> 10) & 0xfff}, 0, result);
  } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
             (word & 0xffe0f800) == 0x04205000) {
    // ADD or SUB of a register, AND, and ADDVL, all of which can write the stack pointer.
    result.add({Arm64Move::clobber, destination});
  }
}

}  // namespace

std::optional<Instruction> decode_arm64(Bytes code) {
  constexpr u32 kNop = 0xd503201f;
  if (code.size() < sizeof(u32)) return std::nullopt;
  const auto word = load<u32>(code.data(), ByteOrder::little);
  Instruction result{.size = sizeof(u32), .is_padding = word == kNop};
  if (!describe_arm64_flow(word, result)) describe_arm64_moves(word, result);
  return result;
}

}  // namespace reperf
