#include "history/jit_code.h"

#include <algorithm>
#include "symbols/tables/jit_symbols.h"

namespace reperf {
void JitCode::build() const {
  const auto& dump = dump_.symbols().jitdump;
  if (!dump) return;
  guessing_ = !monotonic_ || !dump->monotonic;
  std::vector<JitPlacement> placements = dump->placements;
  std::stable_sort(placements.begin(), placements.end(),
                   [](const JitPlacement& a, const JitPlacement& b) { return a.time < b.time; });
  for (const JitPlacement& placed : placements)
    space_.map(store_,
               {placed.start, placed.start + placed.size, placed.place, &dump_, {placed.time}});
}

const Region* JitCode::find(Address address, Timestamp time) const {
  building_.run([&] { build(); });
  const RecordTime moment{guessing_ ? kEndOfTime.time : time};
  Interval valid;
  return find_region(space_.tree_at(moment, valid), address, moment);
}

}  // namespace reperf
