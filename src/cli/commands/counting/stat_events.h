#pragma once

#include "cli/syntax/options.h"
#include "kernel/events/event_sources.h"

namespace reperf {

/// The options of `stat` that rearrange its events once all are named.
class EventArrangement {
 public:
  OptionTable options();
  void apply(EventSpecs& events, const PmuCatalog& pmus) const;

 private:
  std::optional<std::string> pmu_filter_;
  bool merges_boxes_ = true;
  bool as_one_group_ = false;
};

}  // namespace reperf
