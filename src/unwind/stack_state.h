#pragma once

#include <cassert>
#include <optional>
#include <vector>
#include "format/records/sample.h"
#include "symbols/tables/unwind_table.h"
#include "unwind/machine_registers.h"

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
    const auto value = read(values_[number]);
    if (value) set(number, *value);
    return value;
  }

  /// These move on to the caller and return its address; nothing if that cannot be done.
  std::optional<u64> step(const UnwindRule& rule);
  std::optional<u64> step_by_frame_pointer();
  /// For code that has not touched the stack, such as a PLT stub.
  std::optional<u64> step_from_stub();
  std::optional<u64> step_over_signal(const SignalReturn& layout);

  /// Whether a read has failed only because the copy ends too soon.
  [[nodiscard]] bool ran_off_copy() const { return ran_off_copy_; }

 private:
  void set(unsigned number, u64 value, bool in_memory = false) {
    assert(number < values_.size());
    const u64 bit = u64{1} << number;
    values_[number] = value;
    known_ |= bit;
    in_memory_ = in_memory ? in_memory_ | bit : in_memory_ & ~bit;
  }

  std::optional<u64> read(u64 address);
  std::optional<u64> evaluate(const std::vector<UnwindOperation>& expression, u64 cfa);
  std::optional<u64> take_return_address(unsigned number);

  const MachineRegisters& machine_;
  ByteOrder order_;
  Bytes copy_;
  u64 copy_start_ = 0;
  std::vector<u32>* used_;
  std::array<u64, MachineRegisters::kProgramCounter + 1> values_{};
  /// Masks by register: those that have a value, and those whose `values_` entry is its address.
  u64 known_ = 0;
  u64 in_memory_ = 0;
  bool ran_off_copy_ = false;
};

}  // namespace reperf
