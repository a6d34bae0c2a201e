#pragma once

#include <cassert>
#include <optional>
#include <vector>
#include "format/records/sample.h"
#include "symbols/tables/unwind_table.h"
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
    if (number > MachineRegisters::kProgramCounter || ((known_ >> number) & 1) == 0)
      return std::nullopt;
    if (((in_memory_ >> number) & 1) == 0) return values_[number];
    const auto value = peek(values_[number]);
    if (value) set(number, *value);
    return value;
  }

  void assume(unsigned number, u64 value) { set(number, value); }

  /// These move on to the caller and return its address; nothing if that cannot be done.
  [[gnu::always_inline]] std::optional<u64> step(const UnwindRule& rule) {
    if (!rule.is_plain || in_sampled_frame_) [[unlikely]] {
      return step_in_general(rule);
    }
    missed_ = 0;
    const auto base = get(rule.cfa_register);
    if (!base) return std::nullopt;
    const u64 cfa = *base + rule.cfa_offset;
    set(machine_->stack_pointer, cfa - machine_->cfa_bias);
    u64 saved = 0;
    for (const UnwindRule::Register& slot : rule.registers) {
      values_[slot.number] = cfa + slot.operand;
      saved |= u64{1} << slot.number;
    }
    known_ |= saved;
    in_memory_ |= saved;
    return take_return_address(rule.return_register);
  }
  std::optional<u64> step_by_frame_pointer();
  /// For code that has changed no register that matters, but for a frame pointer that it has saved.
  std::optional<u64> step_to_slot(u64 return_slot, std::optional<u64> frame_slot = std::nullopt);

  /// A word of the stack.
  std::optional<u64> peek(u64 address) {
    const u64 offset = address - copy_start_;
    if (offset >= readable_) [[unlikely]] {
      missed_ = address;
      return std::nullopt;
    }
    if (used_ != nullptr) used_->push_back(static_cast<u32>(offset));
    return machine_->word_size == sizeof(u64) ? load<u64>(&copy_[offset], order_)
                                              : load<u32>(&copy_[offset], order_);
  }

  /// The address of the last read that failed.
  [[nodiscard]] u64 missed() const { return missed_; }
  /// Whether that address was on the stack, though not in the copy; and if so, why.
  [[nodiscard]] bool ran_off_copy() const;
  [[nodiscard]] StackEnd end_of_copy() const;

 private:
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
