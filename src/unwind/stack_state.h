#pragma once

#include <cassert>
#include <optional>
#include <vector>
#include "format/records/samples/sample.h"
#include "symbols/tables/frames/unwind_table.h"
#include "unwind/machine_registers.h"
#include "unwind/stack_end.h"

namespace reperf {

/// The registers of the frame that is being unwound, over a sample's copy of the stack
/// (PERF_SAMPLE_STACK_USER). Each step turns them into the caller's.
///
/// A step notes only the address at which a register was saved, and the value is read when
/// something depends on it. That is quicker, and shows which few words of the copy matter.
class StackState {
 public:
  /// The offset of each word that is read is appended to `used`, unless that is null.
  StackState(const MachineRegisters& machine, const Sample& sample, ByteOrder order,
             std::vector<u32>* used);

  [[nodiscard]] std::optional<u64> get(unsigned number) {
    u64 value = 0;
    return read_register(number, value) ? std::optional(value) : std::nullopt;
  }

  void assume(unsigned number, u64 value) { set(number, value); }

  /// These move on to the caller and return its address; nothing if that cannot be done.
  std::optional<u64> step(const UnwindRule& rule) {
    const PlainStep plain = foresee(rule);
    if (plain.return_address == 0) return step_in_general(rule);
    take(rule, plain);
    return plain.return_address & machine_->address_mask;
  }
  std::optional<u64> step_by_frame_pointer();
  /// For code that has changed no register that matters, but for a frame pointer that it has saved.
  std::optional<u64> step_to_slot(u64 return_slot, std::optional<u64> frame_slot = std::nullopt);

  /// What `step` does for nearly every frame, in two halves. The hot paths use no std::optional,
  /// whose copies wait for their own stores.
  struct PlainStep {
    u64 cfa = 0;
    /// As it is on the stack. 0 if the step is not plain, or would not move up the stack.
    u64 return_address = 0;
  };
  [[gnu::always_inline]] PlainStep foresee(const UnwindRule& rule) {
    const u64 return_bit = u64{1} << rule.return_register;
    const u64 stack_bit = u64{1} << machine_->stack_pointer;
    u64 base = 0;
    if ((rule.saved_mask & (return_bit | stack_bit)) != return_bit || in_sampled_frame_ ||
        (known_ & ~in_memory_ & stack_bit) == 0 || !read_register(rule.cfa_register, base))
      return {};
    PlainStep plain{base + rule.cfa_offset};
    if (plain.cfa - machine_->cfa_bias > values_[machine_->stack_pointer])
      read_word(plain.cfa + rule.return_offset, plain.return_address);
    return plain;
  }
  [[gnu::always_inline]] void take(const UnwindRule& rule, PlainStep plain) {
    missed_ = 0;
    for (const UnwindRule::Register& slot : rule.first_registers)
      values_[slot.number] = plain.cfa + slot.operand;
    for (size_t at = rule.first_registers.size(); at < rule.registers.size(); ++at)
      values_[rule.registers[at].number] = plain.cfa + rule.registers[at].operand;
    values_[machine_->stack_pointer] = plain.cfa - machine_->cfa_bias;
    values_[rule.return_register] = plain.return_address;
    known_ |= rule.saved_mask;
    in_memory_ = (in_memory_ | rule.saved_mask) & ~(u64{1} << rule.return_register);
  }

  /// A word of the stack.
  std::optional<u64> peek(u64 address) {
    u64 word = 0;
    return read_word(address, word) ? std::optional(word) : std::nullopt;
  }

  /// The address of the last read that failed.
  [[nodiscard]] u64 missed() const { return missed_; }
  /// Whether that address was on the stack, though not in the copy; and if so, why.
  [[nodiscard]] bool ran_off_copy() const;
  [[nodiscard]] StackEnd end_of_copy() const;

 private:
  [[gnu::always_inline]] bool read_word(u64 address, u64& word) {
    const u64 offset = address - copy_start_;
    if (offset >= readable_) [[unlikely]] {
      missed_ = address;
      return false;
    }
    if (used_ != nullptr) used_->push_back(static_cast<u32>(offset));
    word = machine_->word_size == sizeof(u64) ? load<u64>(&copy_[offset], order_)
                                              : load<u32>(&copy_[offset], order_);
    return true;
  }

  [[gnu::always_inline]] bool read_register(unsigned number, u64& value) {
    if (number > MachineRegisters::kProgramCounter || ((known_ >> number) & 1) == 0) return false;
    value = values_[number];
    if (((in_memory_ >> number) & 1) == 0) return true;
    if (!read_word(value, value)) return false;
    set(number, value);
    return true;
  }

  void set(unsigned number, u64 value, bool in_memory = false) {
    assert(number < values_.size());
    const u64 bit = u64{1} << number;
    values_[number] = value;
    known_ |= bit;
    in_memory_ = in_memory ? in_memory_ | bit : in_memory_ & ~bit;
  }

  std::optional<u64> step_in_general(const UnwindRule& rule);
  std::optional<u64> evaluate(const std::vector<UnwindOperation>& expression, u64 cfa);
  std::optional<u64> take_return_address(unsigned number) {
    const auto address = get(number);
    return address ? std::optional(*address & machine_->address_mask) : std::nullopt;
  }

  const MachineRegisters* machine_;
  ByteOrder order_;
  Bytes copy_;
  u64 copy_start_ = 0;
  /// Words can be read at offsets below this.
  u64 readable_;
  /// The kernel copied as much as it was asked to.
  bool copy_is_full_;
  std::vector<u32>* used_;
  std::array<u64, MachineRegisters::kProgramCounter + 1> values_{};
  /// Masks by register: those that have a value, and those whose `values_` entry is its address.
  u64 known_ = 0;
  u64 in_memory_ = 0;
  u64 missed_ = 0;
  bool in_sampled_frame_ = true;
  bool left_alternate_stack_ = false;
};

}  // namespace reperf
