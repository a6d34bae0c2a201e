#pragma once

#include <map>
#include <set>
#include <vector>
#include "capture/probes/probed_binary.h"

namespace reperf {

/// The instructions that can run from some entry until it returns: those of the function, of its
/// .cold part, and of the functions in the same binary that it ends in by tail calls.
///
/// A probe overwrites a byte, so one in data or inside an instruction corrupts the program.
/// Decoding therefore follows the flow of control from the entry. That misses the cases of a switch
/// and the handlers of exceptions, which no instruction names. A gap between known instructions is
/// taken for such code only if the function has a switch or handlers, no instruction refers to the
/// gap, and it decodes exactly from end to end.
class CodeWalk {
 public:
  /// The binary must outlive it.
  CodeWalk(const ProbedBinary& binary, ElfAddress entry);

  [[nodiscard]] const std::map<ElfAddress, Instruction>& instructions() const {
    return instructions_;
  }
  [[nodiscard]] std::vector<CodeRange> ranges() const;
  /// The addresses that instructions load or compute, other than by jumps and calls.
  [[nodiscard]] const std::set<ElfAddress>& references() const { return references_; }
  /// False if some code could not be decoded or followed.
  [[nodiscard]] bool is_complete() const { return complete_; }
  /// Whether any code was found that only a table leads to.
  [[nodiscard]] bool has_hidden_code() const { return has_hidden_code_; }
  [[nodiscard]] bool is_jump_target(ElfAddress address) const {
    return jump_targets_.contains(address);
  }

  /// These take the address of one of the instructions.
  [[nodiscard]] Bytes bytes_of(ElfAddress address) const;
  /// Whether the kernel can run the instruction out of line.
  [[nodiscard]] bool takes_probe(ElfAddress address) const;
  /// The first instruction from there on that takes a probe, if it runs with the same stack
  /// pointer.
  [[nodiscard]] std::optional<ElfAddress> first_taking_probe(ElfAddress address) const;

 private:
  /// Bounds the work for one entry.
  static constexpr size_t kMostInstructions = 1 << 18;

  struct Part {
    CodeRange range;
    std::string bytes;
    bool gaps_checked = false;
  };

  /// Null for an address outside all functions.
  Part* part_for(ElfAddress address);
  void follow(ElfAddress address);
  /// False if the instruction overlaps a known one.
  bool add(ElfAddress address, const Instruction& instruction, Bytes bytes);
  void add_references(ElfAddress address, Bytes bytes);
  void check_gaps(const Part& part);
  void check_gap(const Part& part, CodeRange gap);

  const ProbedBinary& binary_;
  std::map<ElfAddress, Part> parts_;
  std::map<ElfAddress, Instruction> instructions_;
  std::vector<ElfAddress> waiting_;
  std::set<ElfAddress> references_;
  std::set<ElfAddress> jump_targets_;
  /// Instructions whose bytes are also part of another.
  std::set<ElfAddress> shared_;
  /// arm64 builds an address in two steps. These are the results of the first, by register.
  std::array<u64, 32> pages_{};
  bool may_hide_code_ = false;
  bool has_hidden_code_ = false;
  bool complete_ = true;
};

/// Where a direct jump, branch or call leads.
inline ElfAddress target_of(ElfAddress address, const Instruction& instruction) {
  return address + static_cast<u64>(instruction.target);
}

inline bool jumps_directly(const Instruction& instruction) {
  return instruction.flow == Instruction::Flow::jump ||
         instruction.flow == Instruction::Flow::branch;
}

inline bool jumps_indirectly(const Instruction& instruction) {
  return instruction.flow == Instruction::Flow::indirect_jump ||
         instruction.flow == Instruction::Flow::linked_jump;
}

/// The DWARF number of the binary's stack pointer.
u8 stack_pointer_of(const ProbedBinary& binary);

}  // namespace reperf
