#pragma once

#include <optional>

#include "analysis/report/threads/thread_list.h"
#include "output/terminal/pane.h"

namespace reperf {

/// The browser's list of threads to zoom into, heaviest first.
struct ThreadChoice {
  Pane pane;
  /// For each line.
  std::vector<ThreadList::Thread> threads;

  /// The cursor stays on its thread.
  void list(const Profile& profile, EventIndex event);
  [[nodiscard]] std::optional<ThreadList::Thread> chosen() const;
};

}  // namespace reperf
