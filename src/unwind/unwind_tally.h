#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include "unwind/unwinder.h"

namespace reperf {

/// How unwound stacks ended. One thread at a time may add to it; any may merge into it.
class UnwindTally {
 public:
  void add(const UnwindResult& result, const Sample& sample, const Binary* last);
  void merge(const UnwindTally& other);

  /// What share was cut short, why, and the remedy; empty if hardly any were.
  [[nodiscard]] std::string describe() const;

 private:
  /// One thread's stack. Its whole stacks show where it starts, and so how deep the others were.
  struct Extent {
    Address top{};
    /// How many that were cut short had their stack pointer in each kibibyte.
    std::map<u64, u64> cut_at;
  };

  [[nodiscard]] std::string describe_sizes() const;

  std::mutex mutex_;
  std::array<u64, raw(StackEnd::unsupported) + 1> ends_{};
  u64 copy_size_ = 0;
  /// By thread, and roughly by address, since an exec moves the stack.
  std::map<std::pair<Tid, u64>, Extent> extents_;
  std::map<std::string, u64> without_rules_;
};

}  // namespace reperf
