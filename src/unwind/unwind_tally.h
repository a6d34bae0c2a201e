#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include "unwind/unwinder.h"

namespace reperf {

/// Counts how unwound stacks ended, to explain those that were cut short. One thread at a time may
/// add to it; any may merge into it.
class UnwindTally {
 public:
  void add(const UnwindResult& result, const Sample& sample, const Binary* last);
  /// For a sample that the recorder unwound.
  void add_recorded(StackEnd end, const EventAttr& attr, const Binary* last);
  void merge(const UnwindTally& other);

  /// What share was cut short, why, and the remedy; empty if hardly any were.
  [[nodiscard]] std::string describe() const;

 private:
  /// One thread's stack. Complete unwinds show where its top is, and so how large a copy the
  /// truncated ones would have needed.
  struct ThreadStack {
    Address top{};
    /// The number of truncated unwinds, by their stack pointer in KiB.
    std::map<u64, u64> cut_at;
  };

  void count(StackEnd end, u64 copy_size, const Binary* last);
  [[nodiscard]] std::string describe_sizes() const;

  std::mutex mutex_;
  std::array<u64, raw(StackEnd::unsupported) + 1> ends_{};
  u64 copy_size_ = 0;
  bool unwound_by_recorder_ = false;
  /// By thread, and roughly by address, since an exec moves the stack.
  std::map<std::pair<Tid, u64>, ThreadStack> thread_stacks_;
  std::map<std::string, u64> without_rules_;
};

}  // namespace reperf
