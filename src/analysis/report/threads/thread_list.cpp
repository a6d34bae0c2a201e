#include "analysis/report/threads/thread_list.h"

#include <algorithm>

namespace reperf {

ThreadList::ThreadList(const Profile& profile) {
  const SortKeys keys{profile.label_keys};
  std::vector<Thread> of_labels;
  for (u32 index = 0; index < profile.label_sets.size(); ++index) {
    const auto id = [&](const Key& key) {
      return keys.has(key) ? static_cast<i32>(profile.label(LabelSetId{index}, key).number) : -1;
    };
    of_labels.push_back({keys.has(kCommKey) ? profile.label(LabelSetId{index}, kCommKey).text : "",
                         Pid{id(kProcessKey)}, Tid{id(kThreadKey)}});
    if (id(kVmKey) > 0) of_labels.back().vm = profile.label(LabelSetId{index}, kVmKey).text;
  }
  threads = of_labels;
  std::sort(threads.begin(), threads.end());
  threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
  for (const Thread& thread : of_labels)
    indexes_.push_back(
        static_cast<u32>(std::ranges::lower_bound(threads, thread) - threads.begin()));
}

}  // namespace reperf
