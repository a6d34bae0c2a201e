#include <string_view>
#include "unwind/instruction.h"

// An x86 instruction is: prefixes, an opcode from one of several maps, perhaps a ModRM byte with
// its SIB byte and displacement, and perhaps an immediate. Every instruction's length is decoded,
// but only the effects of those that compilers use for frames and control flow.

namespace reperf {
namespace {

using X86Flow = Instruction::Flow;
using X86Move = Instruction::Move::Kind;

// What follows each opcode. m: ModRM; b, w, z: an immediate of 8 bits, 16 bits, or the operand's
// size up to 32; v: of the operand's full size; B, Z: ModRM and b or z; t, T: the same, but the
// immediate only for TEST; a: an address; e: ENTER's three bytes; x: not supported.
constexpr std::string_view kOneByteOperands =
    "mmmmbz..mmmmbz.x"
    "mmmmbz..mmmmbz.."
    "mmmmbzx.mmmmbzx."
    "mmmmbzx.mmmmbzx."
    "................"
    "................"
    "xxxmxxxxzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.xx.bxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbbbbbzzxb...."
    "x.xx..tT......mm";
constexpr std::string_view kTwoByteOperands =
    "mmmmx.....x.xm.B"
    "mmmmmmmmmmmmmmmm"
    "mmmmxxxxmmmmmmmm"
    "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmxxmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "...mBmxx...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";
constexpr std::string_view kLegacyPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
constexpr auto kX86DwarfNumbers =
    std::to_array<u8>({0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15});

class X86Decoder {
 public:
  X86Decoder(Bytes code, bool is_64_bit)
      : code_(code), is_64_bit_(is_64_bit), word_(is_64_bit ? 8 : 4) {}

  std::optional<Instruction> decode() {
    const char operands = read_opcode();
    if (operands == 'x') return std::nullopt;
    if (std::string_view("mBZtT").find(operands) != std::string_view::npos) read_modrm();
    immediate_ = read_signed(immediate_size(operands));
    if (at_ > std::min(code_.size(), Instruction::kLongest)) return std::nullopt;
    result_.size = static_cast<u8>(at_);
    result_.target = static_cast<i32>(immediate_) + i64{result_.size};
    if (map_ == 1 && !is_vector_) describe_two_byte();
    if (map_ == 0 && !describe_flow() && !describe_push_or_pop()) describe_assignment();
    return result_;
  }

 private:
  /// Registers as instructions number them.
  static constexpr u8 kBx = 3, kSp = 4, kBp = 5;
  static constexpr u8 kRexW = 8, kRexR = 4, kRexX = 2, kRexB = 1;

  [[nodiscard]] u8 peek() const { return at_ < code_.size() ? static_cast<u8>(code_[at_]) : 0; }
  u8 read() {
    const u8 byte = peek();
    ++at_;
    return byte;
  }

  i64 read_signed(size_t size) {
    u64 value = 0;
    for (size_t byte = 0; byte < size; ++byte) value |= u64{read()} << (8 * byte);
    const size_t unused = (64 - 8 * size) % 64;
    return static_cast<i64>(value << unused) >> unused;
  }

  [[nodiscard]] u8 extended(unsigned number, u8 rex_bit) const {
    return static_cast<u8>((number & 7) | ((rex_ & rex_bit) != 0 ? 8 : 0));
  }

  void read_prefixes() {
    while (kLegacyPrefixes.find(static_cast<char>(peek())) != std::string_view::npos) {
      const u8 prefix = read();
      short_operand_ = short_operand_ || prefix == 0x66;
      short_address_ = short_address_ || prefix == 0x67;
      repeats_ = repeats_ || prefix == 0xf3;
    }
    if (is_64_bit_ && (peek() & 0xf0) == 0x40) rex_ = read();
  }

  /// AMD's XOP is built like a VEX of three bytes. Its first is otherwise POP's opcode.
  char read_xop_opcode() {
    is_vector_ = true;
    map_ = peek() & 0x1f;
    at_ += 2;
    opcode_ = read();
    return map_ == 8 ? 'B' : map_ == 9 ? 'm' : map_ == 10 ? 'Z' : 'x';
  }

  /// Returns the letter for what follows the opcode.
  char read_opcode() {
    read_prefixes();
    opcode_ = read();
    if (opcode_ == 0x8f && (peek() & 0x1f) >= 8) return read_xop_opcode();
    is_vector_ =
        (opcode_ == 0xc4 || opcode_ == 0xc5 || opcode_ == 0x62) && (is_64_bit_ || peek() >= 0xc0);
    if (is_vector_) {
      // VEX in three or two bytes, or EVEX in four.
      map_ = opcode_ == 0xc5 ? 1 : peek() & 7;
      at_ += opcode_ == 0xc5 ? 1 : opcode_ == 0xc4 ? 2 : 3;
    } else if (opcode_ == 0x0f) {
      map_ = peek() == 0x38 ? 2 : peek() == 0x3a ? 3 : 1;
      if (map_ != 1) ++at_;
    } else {
      return kOneByteOperands[opcode_];
    }
    opcode_ = read();
    // APX's maps have immediates of their own, and so have EXTRQ and INSERTQ.
    if (map_ == 0 || map_ == 4 || map_ == 7 || (map_ == 1 && !is_vector_ && opcode_ == 0x78))
      return 'x';
    if (map_ != 1) return map_ == 3 ? 'B' : 'm';
    return is_vector_ && kTwoByteOperands[opcode_] == 'x' ? 'm' : kTwoByteOperands[opcode_];
  }

  void read_modrm() {
    const u8 modrm = read();
    const int mode = modrm >> 6;
    reg_ = extended(modrm >> 3, kRexR);
    base_ = extended(modrm, kRexB);
    in_memory_ = mode != 3;
    if (!in_memory_) return;
    if ((modrm & 7) == kSp) {
      const u8 sib = read();
      indexed_ = extended(sib >> 3, kRexX) != kSp;
      base_ = extended(sib, kRexB);
    }
    baseless_ = mode == 0 && (base_ & 7) == kBp;
    displacement_ = read_signed(mode == 1 ? 1 : mode == 2 || baseless_ ? 4 : 0);
  }

  [[nodiscard]] size_t immediate_size(char operands) const {
    const size_t operand = short_operand_ && (rex_ & kRexW) == 0 ? 2 : 4;
    switch (operands) {
      case 'b':
      case 'B': return 1;
      case 'w': return 2;
      case 'e': return 3;
      case 'z':
      case 'Z': return operand;
      case 'v': return (rex_ & kRexW) != 0 ? 8 : operand;
      case 't': return group() < 2 ? 1 : 0;
      case 'T': return group() < 2 ? operand : 0;
      case 'a': return short_address_ ? word_ / 2 : word_;
      default: return 0;
    }
  }

  /// Some opcodes stand for a group of operations, which ModRM's register field selects.
  [[nodiscard]] int group() const { return reg_ & 7; }
  [[nodiscard]] bool is_word() const { return is_64_bit_ ? (rex_ & kRexW) != 0 : !short_operand_; }
  [[nodiscard]] bool is_base_plus_offset() const { return in_memory_ && !indexed_ && !baseless_; }

  void move(X86Move kind, u8 reg, u8 base = 0, i64 offset = 0) {
    result_.add({kind, is_64_bit_ ? kX86DwarfNumbers[reg] : reg,
                 is_64_bit_ ? kX86DwarfNumbers[base] : base, offset});
  }

  void describe_two_byte() {
    if ((opcode_ & 0xf0) == 0x80) result_.flow = X86Flow::branch;
    if (opcode_ == 0x0b || opcode_ == 0xb9 || opcode_ == 0xff) result_.flow = X86Flow::trap;
    result_.is_padding = opcode_ == 0x1f;
    // CMOVcc, IMUL, MOVZX and MOVSX.
    if ((opcode_ & 0xf0) == 0x40 || opcode_ == 0xaf || (opcode_ & 0xf6) == 0xb6)
      move(X86Move::clobber, reg_);
  }

  bool describe_flow() {
    X86Flow& flow = result_.flow;
    if ((opcode_ & 0xf0) == 0x70 || (opcode_ & 0xfc) == 0xe0) flow = X86Flow::branch;
    if (opcode_ == 0xe9 || opcode_ == 0xeb) flow = X86Flow::jump;
    if (opcode_ == 0xc2 || opcode_ == 0xc3) flow = X86Flow::ret;
    if (opcode_ == 0xcc || opcode_ == 0xf4) flow = X86Flow::trap;
    // A call of the next instruction only pushes its address.
    if (opcode_ == 0xe8 && (is_64_bit_ || immediate_ != 0)) flow = X86Flow::call;
    if (opcode_ == 0xff && group() == 2) flow = X86Flow::indirect_call;
    if (opcode_ == 0xff && group() == 4) {
      const bool linked = in_memory_ && !indexed_ && (baseless_ || (!is_64_bit_ && base_ == kBx));
      flow = linked ? X86Flow::linked_jump : X86Flow::indirect_jump;
    }
    return flow != X86Flow::next;
  }

  bool describe_push_or_pop() {
    const bool pushes_register = (opcode_ & 0xf8) == 0x50;
    const bool pops_register = (opcode_ & 0xf8) == 0x58;
    if (pushes_register) move(X86Move::store, extended(opcode_, kRexB), kSp, -word_);
    if (pops_register) move(X86Move::load, extended(opcode_, kRexB), kSp, 0);
    if (pushes_register || opcode_ == 0x68 || opcode_ == 0x6a || opcode_ == 0x9c ||
        opcode_ == 0xe8 || (opcode_ == 0xff && group() == 6)) {
      move(X86Move::add, kSp, kSp, -word_);
    } else if (pops_register || opcode_ == 0x8f || opcode_ == 0x9d) {
      move(X86Move::add, kSp, kSp, word_);
    } else if (opcode_ == 0xc9) {
      move(X86Move::add, kSp, kBp, word_);
      move(X86Move::load, kBp, kBp, 0);
    } else if (opcode_ == 0xc8) {
      move(X86Move::store, kBp, kSp, -word_);
      move(X86Move::add, kBp, kSp, -word_);
      move(X86Move::add, kSp, kBp, -(immediate_ & 0xffff));
    }
    return result_.move_count != 0;
  }

  void describe_assignment() {
    const bool with_immediate = opcode_ == 0x81 || opcode_ == 0x83;
    // i386 pads with "lea 0(%esi),%esi".
    result_.is_padding = (opcode_ == 0x90 && rex_ == 0 && !repeats_) ||
                         (opcode_ == 0x8d && is_word() && is_base_plus_offset() && base_ == reg_ &&
                          displacement_ == 0);
    if (!is_word()) return describe_clobber();
    if (with_immediate && !in_memory_ && (group() == 0 || group() == 5)) {
      move(X86Move::add, base_, base_, group() == 0 ? immediate_ : -immediate_);
    } else if (opcode_ == 0x89 && !in_memory_) {
      move(X86Move::add, base_, reg_);
    } else if (opcode_ == 0x8b && !in_memory_) {
      move(X86Move::add, reg_, base_);
    } else if (is_base_plus_offset() && (opcode_ == 0x89 || opcode_ == 0x8b || opcode_ == 0x8d)) {
      const X86Move access = opcode_ == 0x89 ? X86Move::store : X86Move::load;
      move(opcode_ == 0x8d ? X86Move::add : access, reg_, base_, displacement_);
    } else {
      describe_clobber();
    }
  }

  void describe_clobber() {
    constexpr int kCompare = 7;
    const bool arithmetic = opcode_ < 8 * kCompare;
    const bool to_operand = (arithmetic && (opcode_ & 7) == 1) || opcode_ == 0x87 ||
                            opcode_ == 0x89 || opcode_ == 0xc7 ||
                            ((opcode_ == 0x81 || opcode_ == 0x83) && group() != kCompare);
    if (to_operand && !in_memory_) move(X86Move::clobber, base_);
    if ((arithmetic && (opcode_ & 7) == 3) || opcode_ == 0x63 || opcode_ == 0x87 ||
        opcode_ == 0x8b || opcode_ == 0x8d)
      move(X86Move::clobber, reg_);
    if ((opcode_ & 0xf8) == 0xb8) move(X86Move::clobber, extended(opcode_, kRexB));
  }

  Bytes code_;
  bool is_64_bit_;
  i64 word_;
  size_t at_ = 0;
  Instruction result_;

  bool short_operand_ = false;
  bool short_address_ = false;
  bool repeats_ = false;
  bool is_vector_ = false;
  u8 rex_ = 0;
  int map_ = 0;
  u8 opcode_ = 0;
  /// ModRM's register, and its other operand: `base_` itself, or memory addressed by it.
  u8 reg_ = 0;
  u8 base_ = 0;
  bool in_memory_ = false;
  bool indexed_ = false;
  bool baseless_ = false;
  i64 displacement_ = 0;
  i64 immediate_ = 0;
};

}  // namespace

std::optional<Instruction> decode_x86_64(Bytes code) { return X86Decoder(code, true).decode(); }
std::optional<Instruction> decode_i386(Bytes code) { return X86Decoder(code, false).decode(); }

}  // namespace reperf
