#pragma once

#include <string>
#include <vector>

#include "analysis/keys/keys.h"

namespace reperf {

/// The threads of a profile, for views that have a track or a choice for each. A thread that
/// changed its name counts as two.
struct ThreadList {
  struct Thread {
    std::string name;
    /// None if the profile tells threads apart only by name.
    Pid pid = Pid::none;
    Tid tid = Tid::none;
    /// Empty unless it is a monitor's, and the profile has the key vm.
    std::string vm;

    /// Threads of different VMs often have one name.
    [[nodiscard]] std::string full_name() const { return vm.empty() ? name : vm + ": " + name; }
    auto operator<=>(const Thread&) const = default;
  };

  /// In order.
  std::vector<Thread> threads;

  explicit ThreadList(const Profile& profile);

  [[nodiscard]] u32 index_of(LabelSetId labels) const { return indexes_[raw(labels)]; }
  const Thread& operator[](LabelSetId labels) const { return threads[index_of(labels)]; }

 private:
  std::vector<u32> indexes_;
};

/// Adds the keys that tell threads apart.
inline SortKeys with_threads(const SortKeys& keys) {
  return keys.with({&kCommKey, &kProcessKey, &kThreadKey});
}

}  // namespace reperf
