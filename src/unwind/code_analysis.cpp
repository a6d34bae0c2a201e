#include "unwind/code_analysis.h"

#include <absl/container/flat_hash_set.h>
#include <dwarf.h>

#include <algorithm>
#include <deque>

namespace reperf {
namespace {

/// A value, in terms of the registers at the start of a path.
struct SymbolicValue {
  enum class Kind : u8 { unknown, sum, word_at_sum };
  Kind kind = Kind::unknown;
  u8 base = 0;
  i32 offset = 0;
  /// Added to the word, for Kind::word_at_sum.
  i32 addend = 0;

  static SymbolicValue initial(u8 reg) { return {Kind::sum, reg}; }

  [[nodiscard]] bool is(Kind wanted, u8 reg) const { return kind == wanted && base == reg; }
  [[nodiscard]] SymbolicValue plus(i64 distance) const {
    constexpr i64 kLargestFrame = 1 << 28;
    SymbolicValue result = *this;
    i32& term = kind == Kind::sum ? result.offset : result.addend;
    if (kind == Kind::unknown || std::abs(term + distance) > kLargestFrame) return {};
    term += static_cast<i32>(distance);
    return result;
  }
  bool operator==(const SymbolicValue&) const = default;
};

using Symbolic = SymbolicValue::Kind;

/// The machine's state along one path through the code.
class CodePath {
 public:
  CodePath(const MachineRegisters& machine, FileOffset start) : at(start), machine_(&machine) {
    for (u8 reg = 0; reg < UnwindRule::kRegisters; ++reg)
      registers_[reg] = SymbolicValue::initial(reg);
  }

  [[nodiscard]] SymbolicValue value(u8 reg) const { return registers_[reg]; }
  [[nodiscard]] SymbolicValue stack() const { return value(machine_->stack_pointer); }
  [[nodiscard]] SymbolicValue frame() const { return value(machine_->frame_pointer); }
  /// Where the path stored the first value of the frame pointer or the link register.
  [[nodiscard]] SymbolicValue home_of(u8 reg) const {
    return reg == machine_->frame_pointer ? frame_home_ : link_home_;
  }

  /// A path that runs past a call that never returns, into the next function, returns with the
  /// stack as it was at that call. A function that makes calls has a frame to give up first.
  [[nodiscard]] bool may_have_left_function() const {
    return highest_call_ && stack().base == machine_->stack_pointer &&
           stack().offset <= *highest_call_;
  }

  void note_call() {
    registers_[machine_->return_address] = {};
    if (stack().is(Symbolic::sum, machine_->stack_pointer))
      highest_call_ = std::max(highest_call_.value_or(stack().offset), stack().offset);
  }

  void apply(const Instruction::Move& move) {
    const SymbolicValue sum = value(move.base).plus(move.offset);
    switch (move.kind) {
      case Instruction::Move::Kind::add: registers_[move.reg] = sum; break;
      case Instruction::Move::Kind::load: registers_[move.reg] = load(sum); break;
      case Instruction::Move::Kind::store: store(sum, value(move.reg)); break;
      case Instruction::Move::Kind::clobber: registers_[move.reg] = {}; break;
    }
  }

  FileOffset at;

 private:
  [[nodiscard]] SymbolicValue load(SymbolicValue address) const {
    if (address.kind != Symbolic::sum) return {};
    if (address == frame_home_) return SymbolicValue::initial(machine_->frame_pointer);
    if (address == link_home_) return SymbolicValue::initial(machine_->return_address);
    return {Symbolic::word_at_sum, address.base, address.offset};
  }

  void store(SymbolicValue address, SymbolicValue stored) {
    if (!address.is(Symbolic::sum, machine_->stack_pointer)) return;
    if (stored == SymbolicValue::initial(machine_->frame_pointer)) frame_home_ = address;
    if (stored == SymbolicValue::initial(machine_->return_address)) link_home_ = address;
  }

  const MachineRegisters* machine_;
  std::array<SymbolicValue, UnwindRule::kRegisters> registers_;
  SymbolicValue frame_home_;
  SymbolicValue link_home_;
  std::optional<i32> highest_call_;
};

/// Shows `visit` each instruction that the path leads to, with the state before it, until it
/// returns true. Paths that pass fewer calls come first, since any call might not return.
template <class Visit>
bool explore_code(MachineCode& code, const CodePath& start, size_t& budget, Visit visit) {
  using Flow = Instruction::Flow;
  std::deque<CodePath> paths{start};
  absl::flat_hash_set<u64> seen;
  for (; !paths.empty() && budget > 0; --budget) {
    CodePath path = paths.front();
    paths.pop_front();
    const auto instruction = seen.insert(raw(path.at)).second ? code.at(path.at) : std::nullopt;
    if (!instruction) continue;
    if (visit(path, *instruction)) return true;
    for (const Instruction::Move& move : instruction->moves()) path.apply(move);
    const FileOffset here = path.at;
    if (instruction->flow == Flow::branch || instruction->flow == Flow::jump) {
      path.at = displaced(here, instruction->target);
      paths.push_front(path);
    }
    path.at = here + instruction->size;
    if (instruction->flow == Flow::branch || instruction->flow == Flow::next)
      paths.push_front(path);
    if (instruction->calls()) {
      path.note_call();
      paths.push_back(path);
    }
  }
  return false;
}

constexpr size_t kInstructionBudget = 4096;

i32 pushed_by_call(const MachineRegisters& machine) {
  return machine.calls_push ? machine.word_size : 0;
}

/// GCC's way to realign the stack, as in i386's main: the frame holds the caller's stack pointer.
UnwindRule rule_of_realigned_frame(const MachineRegisters& machine, i32 cfa_home) {
  const auto from_frame = static_cast<u8>(DW_OP_breg0 + machine.frame_pointer);
  return {.cfa_register = UnwindRule::kByExpression,
          .return_register = machine.return_address,
          .registers = {{machine.frame_pointer, UnwindRule::Kind::saved_at_expression, 1},
                        {machine.return_address, UnwindRule::Kind::saved_at_offset,
                         -machine.word_size}},
          .expressions = {{{from_frame, static_cast<u64>(cfa_home), 0}, {DW_OP_deref, 0, 0}},
                          {{from_frame, 0, 0}}}};
}

std::optional<UnwindRule> rule_at_return(const MachineRegisters& machine, const CodePath& path) {
  const SymbolicValue cfa = path.stack().plus(pushed_by_call(machine));
  if (machine.calls_push && cfa.is(Symbolic::word_at_sum, machine.frame_pointer) &&
      cfa.addend == 0 &&
      path.frame() == SymbolicValue{Symbolic::word_at_sum, machine.frame_pointer})
    return rule_of_realigned_frame(machine, cfa.offset);
  const bool by_stack = cfa.is(Symbolic::sum, machine.stack_pointer);
  if ((!by_stack && !cfa.is(Symbolic::sum, machine.frame_pointer)) ||
      cfa.offset < pushed_by_call(machine) || path.may_have_left_function())
    return std::nullopt;
  UnwindRule rule{.cfa_register = cfa.base,
                  .return_register = machine.return_address,
                  .cfa_offset = cfa.offset};
  const auto restore = [&](u8 reg, SymbolicValue value) {
    if (!value.is(Symbolic::word_at_sum, cfa.base)) return value == SymbolicValue::initial(reg);
    rule.registers.push_back({reg, UnwindRule::Kind::saved_at_offset, value.offset - cfa.offset});
    return true;
  };
  restore(machine.frame_pointer, path.frame());
  const SymbolicValue pushed{Symbolic::word_at_sum, cfa.base, path.stack().offset};
  if (!restore(machine.return_address,
               machine.calls_push ? pushed : path.value(machine.return_address)))
    return std::nullopt;
  return rule;
}

/// Nothing unless the path has built a frame, which shows that it began at a function's start.
std::optional<UnwindRule> rule_after_prologue(const MachineRegisters& machine, const CodePath& path,
                                              bool after_call) {
  constexpr i32 kCallAlignment = 16;
  const i32 pushed = pushed_by_call(machine);
  const SymbolicValue frame_home = path.home_of(machine.frame_pointer);
  const SymbolicValue link_home = machine.calls_push ? SymbolicValue::initial(machine.stack_pointer)
                                                     : path.home_of(machine.return_address);
  const bool by_frame = frame_home.kind == Symbolic::sum && path.frame() == frame_home;
  const SymbolicValue anchor = by_frame ? path.frame() : path.stack();
  const i32 height = pushed - anchor.offset;
  if (!anchor.is(Symbolic::sum, machine.stack_pointer) || anchor.offset >= 0 ||
      link_home.kind != Symbolic::sum || (after_call && !by_frame && height % kCallAlignment != 0))
    return std::nullopt;
  UnwindRule rule{.cfa_register = by_frame ? machine.frame_pointer : machine.stack_pointer,
                  .return_register = machine.return_address,
                  .cfa_offset = height};
  if (frame_home.kind == Symbolic::sum) {
    rule.registers.push_back(
        {machine.frame_pointer, UnwindRule::Kind::saved_at_offset, frame_home.offset - pushed});
  }
  rule.registers.push_back(
      {machine.return_address, UnwindRule::Kind::saved_at_offset, link_home.offset - pushed});
  return rule;
}

}  // namespace

std::optional<UnwindRule> rule_from_return(MachineCode& code, FileOffset offset, bool after_call) {
  CodePath start(code.machine(), offset);
  if (after_call) start.note_call();
  std::optional<UnwindRule> rule;
  size_t budget = kInstructionBudget;
  explore_code(code, start, budget, [&](const CodePath& path, const Instruction& instruction) {
    if (instruction.flow == Instruction::Flow::ret ||
        instruction.flow == Instruction::Flow::linked_jump)
      rule = rule_at_return(code.machine(), path);
    return rule.has_value();
  });
  return rule;
}

std::optional<UnwindRule> rule_from_prologue(MachineCode& code, FileOffset offset,
                                             bool after_call) {
  constexpr u64 kFarthestStart = 2 * kKiB;
  const MachineRegisters& machine = code.machine();
  const u64 stride = machine.calls_push ? 1 : 4;
  std::optional<UnwindRule> rule;
  size_t budget = 4 * kInstructionBudget;
  for (u64 back = stride; back <= std::min(kFarthestStart, raw(offset)) && !rule && budget > 0;
       back += stride) {
    const FileOffset start{raw(offset) - back};
    if (!code.may_start_function(start)) continue;
    explore_code(code, CodePath(machine, start), budget,
                 [&](const CodePath& path, const Instruction&) {
                   if (path.at == offset) rule = rule_after_prologue(machine, path, after_call);
                   // No function pops more than it has pushed.
                   return path.at == offset || path.stack().offset > 0;
                 });
  }
  return rule;
}

bool may_tail_call_anywhere(MachineCode& code, FileOffset function) {
  const CodePath start(code.machine(), function);
  size_t budget = kInstructionBudget;
  return explore_code(code, start, budget, [&](const CodePath& path, const Instruction& next) {
    return path.stack() == start.stack() && (next.flow == Instruction::Flow::indirect_jump ||
                                             next.flow == Instruction::Flow::linked_jump);
  });
}

std::optional<i64> frame_record_height(MachineCode& code, FileOffset function) {
  const u8 stack_pointer = code.machine().stack_pointer;
  std::optional<i64> height;
  size_t budget = kInstructionBudget;
  explore_code(code, CodePath(code.machine(), function), budget,
               [&](const CodePath& path, const Instruction& instruction) {
                 if (instruction.calls() && path.frame().is(Symbolic::sum, stack_pointer) &&
                     path.stack().is(Symbolic::sum, stack_pointer))
                   height = path.frame().offset - path.stack().offset;
                 return height.has_value();
               });
  return height;
}

}  // namespace reperf
