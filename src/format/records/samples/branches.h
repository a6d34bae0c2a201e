#pragma once

#include <string_view>

#include "format/records/samples/sample.h"

namespace reperf {

/// The third word of the kernel's perf_branch_entry, which is made of C bit-fields.
class BranchFlags {
 public:
  BranchFlags() = default;
  BranchFlags(u64 word, ByteOrder order) : word_(word), order_(order) {}

  /// Neither holds if the hardware does not say.
  [[nodiscard]] bool mispredicted() const { return field(0, 1) != 0; }
  [[nodiscard]] bool predicted() const { return field(1, 1) != 0; }
  [[nodiscard]] bool in_transaction() const { return field(2, 1) != 0; }
  [[nodiscard]] bool aborts() const { return field(3, 1) != 0; }
  /// Since the branch before; 0 if the hardware does not say.
  [[nodiscard]] u64 cycles() const { return field(4, 16); }
  /// A PERF_BR_* value, or PERF_BR_MAX plus a PERF_BR_NEW_* value.
  [[nodiscard]] u64 type() const {
    const u64 type = field(20, 4);
    return type == PERF_BR_EXTEND_ABI ? PERF_BR_MAX + field(26, 4) : type;
  }
  /// As in "SPEC_WRONG_PATH"; empty if the hardware does not say.
  [[nodiscard]] std::string_view speculation_name() const;

 private:
  [[nodiscard]] u64 field(unsigned first, unsigned width) const {
    return bit_field(word_, bit_field_shift(first, width, order_), width);
  }

  u64 word_ = 0;
  ByteOrder order_ = ByteOrder::little;
};

/// As in "COND"; empty for an unknown type.
std::string_view branch_type_name(u64 type);

/// An entry of a branch stack.
struct Branch {
  Address from{};
  Address to{};
  BranchFlags flags;

  /// Hardware reports all its entries, even those that it has not filled yet.
  [[nodiscard]] bool is_empty() const { return from == Address{} && to == Address{}; }
};

inline size_t count_branches(const Sample& sample) {
  return sample.branches.size() / kWordsPerBranch;
}

/// The latest branch is the first.
inline Branch branch_of(const Sample& sample, size_t index, ByteOrder order) {
  const size_t word = index * kWordsPerBranch;
  return {Address{sample.branches[word]},
          Address{sample.branches[word + 1]},
          {sample.branches[word + 2], order}};
}

/// Whether samples hold the last branches taken, and not a call stack made of branches.
inline bool has_last_branches(const EventAttr& attr) {
  return attr.samples(PERF_SAMPLE_BRANCH_STACK) &&
         (attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) == 0;
}

/// Whether an event looks like Intel PT's or Arm's ETM. Those have no samples of their own, and
/// stay in a recording when `perf inject` has made samples with branches from their trace.
inline bool may_be_hardware_trace(const EventAttr& attr) {
  return attr.type >= PERF_TYPE_MAX && attr.period == 1 && !attr.samples(PERF_SAMPLE_RAW);
}

}  // namespace reperf
