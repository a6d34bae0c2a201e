#pragma once

#include <array>
#include <cassert>
#include <optional>
#include <span>
#include "base/types.h"

namespace reperf {

/// What a machine instruction does to control flow and to the registers that address the stack.
/// Registers have their DWARF numbers.
///
/// The disassembler's library is optional and loaded on demand. Stacks must not depend on whether
/// it is installed, so these few facts are decoded here.
struct Instruction {
  enum class Flow : u8 {
    next,
    /// These three have a target.
    branch,
    jump,
    call,
    indirect_call,
    /// Through a register or a table: a switch, or a tail call.
    indirect_jump,
    /// Through a linker's slot, so certainly a tail call.
    linked_jump,
    ret,
    trap,
  };

  struct Move {
    enum class Kind : u8 {
      /// The register becomes base + offset, or the word at that address; or is stored there.
      add,
      load,
      store,
      /// The register gets a value that we do not follow.
      clobber,
    };
    Kind kind;
    u8 reg;
    u8 base = 0;
    i64 offset = 0;
  };

  static constexpr size_t kLongest = 15;

  u8 size = 0;
  Flow flow = Flow::next;
  bool is_padding = false;
  /// From the start of the instruction.
  i64 target = 0;
  u8 move_count = 0;
  std::array<Move, 3> move_slots{};

  void add(const Move& move) {
    assert(move_count < move_slots.size());
    move_slots[move_count++] = move;
  }
  [[nodiscard]] std::span<const Move> moves() const { return {move_slots.data(), move_count}; }
  [[nodiscard]] bool calls() const { return flow == Flow::call || flow == Flow::indirect_call; }
};

/// These decode the instruction at the start of `code`; nothing if it is invalid or incomplete.
std::optional<Instruction> decode_x86_64(Bytes code);
std::optional<Instruction> decode_i386(Bytes code);
std::optional<Instruction> decode_arm64(Bytes code);

}  // namespace reperf
