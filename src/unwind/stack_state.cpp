#include "unwind/stack_state.h"

#include <dwarf.h>

#include <cassert>
#include <utility>

namespace reperf {
namespace {

std::optional<u64> combine_words(u8 code, u64 a, u64 b) {
  const auto order = static_cast<i64>(a) <=> static_cast<i64>(b);
  switch (code) {
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_shl: return a << (b % 64);
    case DW_OP_shr: return a >> (b % 64);
    case DW_OP_shra: return static_cast<i64>(a) >> (b % 64);
    case DW_OP_eq: return std::is_eq(order);
    case DW_OP_ne: return std::is_neq(order);
    case DW_OP_lt: return std::is_lt(order);
    case DW_OP_le: return std::is_lteq(order);
    case DW_OP_gt: return std::is_gt(order);
    case DW_OP_ge: return std::is_gteq(order);
    default: return std::nullopt;
  }
}

std::optional<u64> plus(std::optional<u64> value, u64 distance) {
  return value ? std::optional(*value + distance) : std::nullopt;
}

}  // namespace

StackState::StackState(const MachineRegisters& machine, const Sample& sample, ByteOrder order,
                       std::vector<u32>* used)
    : machine_(&machine),
      order_(order),
      copy_(sample.user_stack.first(sample.user_stack_used)),
      readable_(copy_.size() - std::min<size_t>(copy_.size(), machine.word_size - 1U)),
      copy_is_full_(copy_.size() == sample.user_stack.size()),
      used_(used) {
  const u64 word_mask = ~u64{0} >> (64 - 8 * machine.word_size);
  const Registers& registers = sample.user_regs;
  size_t next = 0;
  for (size_t bit = 0; bit < machine.sampled.size() && next < registers.values.size(); ++bit) {
    if (((registers.mask >> bit) & 1) == 0) continue;
    if (machine.sampled[bit] != MachineRegisters::kUnused)
      set(machine.sampled[bit], registers.values[next] & word_mask);
    ++next;
  }
  copy_start_ = values_[machine.stack_pointer];
  // x86-64's CFI for PLT stubs reads the program counter under the return address's number.
  if (machine.calls_push) set(machine.return_address, values_[MachineRegisters::kProgramCounter]);
}

bool StackState::ran_off_copy() const {
  constexpr u64 kLargestStack = 64 * kMiB;
  return missed_ != 0 && (left_alternate_stack_ || missed_ - copy_start_ < kLargestStack);
}

StackEnd StackState::end_of_copy() const {
  if (left_alternate_stack_) return StackEnd::alternate_stack;
  return copy_is_full_ ? StackEnd::copy_too_small : StackEnd::unreadable_page;
}

std::optional<u64> StackState::evaluate(const std::vector<UnwindOperation>& expression, u64 cfa) {
  std::vector<std::optional<u64>> stack;
  const auto pop = [&]() -> std::optional<u64> {
    if (stack.empty()) return std::nullopt;
    const auto top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const auto& [code, first, second] : expression) {
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
      stack.emplace_back(code - DW_OP_lit0);
    } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
      stack.emplace_back(first);
    } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
      stack.push_back(plus(get(code - DW_OP_breg0), first));
    } else if (code == DW_OP_bregx) {
      stack.push_back(plus(get(static_cast<unsigned>(first)), second));
    } else if (code == DW_OP_call_frame_cfa) {
      stack.emplace_back(cfa);
    } else if (code == DW_OP_plus_uconst) {
      stack.push_back(plus(pop(), first));
    } else if (code == DW_OP_deref) {
      const auto address = pop();
      stack.push_back(address ? peek(*address) : std::nullopt);
    } else if (code == DW_OP_dup) {
      const auto top = pop();
      stack.insert(stack.end(), 2, top);
    } else if (code == DW_OP_drop) {
      pop();
    } else {
      const auto right = pop();
      const auto left = pop();
      const auto result = left && right ? combine_words(code, *left, *right) : std::nullopt;
      if (!result) return std::nullopt;
      stack.push_back(result);
    }
  }
  return pop();
}

std::optional<u64> StackState::step_in_general(const UnwindRule& rule) {
  using Kind = UnwindRule::Kind;
  assert(rule.registers.size() <= UnwindRule::kRegisters);
  missed_ = 0;
  const u64 popped_below = std::exchange(in_sampled_frame_, false) ? copy_start_ : 0;
  const u64 signal_frame = rule.signal_frame ? get(machine_->stack_pointer).value_or(0) : 0;
  const auto cfa = rule.cfa_register == UnwindRule::kByExpression
                       ? evaluate(rule.expressions[0], 0)
                       : plus(get(rule.cfa_register), rule.cfa_offset);
  if (!cfa) return std::nullopt;

  // All rules refer to the callee's registers, so every new value is computed before any is stored.
  struct Change {
    u64 value;
    bool known;
  };
  std::array<Change, UnwindRule::kRegisters> changes;
  Change* change = changes.data();
  for (const UnwindRule::Register& saved : rule.registers) {
    std::optional<u64> value = *cfa + saved.operand;
    if (saved.kind >= Kind::in_register) [[unlikely]] {
      value = saved.kind == Kind::in_register ? get(saved.operand)
                                              : evaluate(rule.expressions[saved.operand], *cfa);
    }
    *change++ = {value.value_or(0), value.has_value()};
  }
  set(machine_->stack_pointer, *cfa - machine_->cfa_bias);
  change = changes.data();
  for (const UnwindRule::Register& saved : rule.registers) {
    // In an epilogue, rules still name slots that were popped and lie below the stack pointer.
    // Those registers already hold the caller's values.
    const bool in_memory =
        saved.kind == Kind::saved_at_offset || saved.kind == Kind::saved_at_expression;
    if (!in_memory || change->value >= popped_below || !change->known)
      set(saved.number, change->value, in_memory);
    if (!(change++)->known) known_ &= ~(u64{1} << saved.number);
  }
  if (rule.signal_frame) [[unlikely]] {
    // On the thread's own stack, only the saved registers lie between: 11 KiB with AMX.
    constexpr u64 kLargestSignalFrame = 16 * kKiB;
    const u64 top = get(machine_->stack_pointer).value_or(signal_frame);
    if (top - signal_frame > kLargestSignalFrame && top - copy_start_ >= readable_)
      left_alternate_stack_ = true;
  }
  return take_return_address(rule.return_register);
}

std::optional<u64> StackState::step_by_frame_pointer() {
  missed_ = 0;
  in_sampled_frame_ = false;
  const u64 word = machine_->word_size;
  const auto frame = get(machine_->frame_pointer);
  const auto floor = get(machine_->stack_pointer);
  if (!frame || !floor || *frame < *floor || *frame % word != 0) return std::nullopt;
  if (machine_->back_chain_return != 0) {
    const auto caller = peek(*frame);
    if (!caller || *caller <= *frame) return std::nullopt;
    set(machine_->stack_pointer, *caller);
    set(machine_->return_address, *caller + machine_->back_chain_return, true);
  } else {
    set(machine_->frame_pointer, *frame, true);
    set(machine_->return_address, *frame + word, true);
    set(machine_->stack_pointer, *frame + 2 * word);
  }
  return take_return_address(machine_->return_address);
}

std::optional<u64> StackState::step_to_slot(u64 return_slot, std::optional<u64> frame_slot) {
  in_sampled_frame_ = false;
  if (frame_slot) set(machine_->frame_pointer, *frame_slot, true);
  set(machine_->return_address, return_slot, true);
  set(machine_->stack_pointer, return_slot + machine_->word_size);
  return take_return_address(machine_->return_address);
}

}  // namespace reperf
