#include "reading/session/tallies/chain_tally.h"

#include <algorithm>
#include "base/strings/formatted.h"
#include "history/binaries/binary_catalog.h"

namespace reperf {

void ChainTally::add(const ChainCounts& counts, const BinaryCatalog& binaries) {
  const std::scoped_lock lock(mutex_);
  chains_ += counts.chains;
  with_gaps_ += counts.with_gaps;
  for (u32 id = 0; id < counts.cut_in.size(); ++id) {
    if (counts.cut_in[id] == 0) continue;
    cut_ += counts.cut_in[id];
    cut_in_[binaries[BinaryId{id}].short_name()] += counts.cut_in[id];
  }
}

std::string ChainTally::describe() const {
  // Every process runs a little of the dynamic linker. Call graphs hide as small a share too.
  const auto shows = [&](u64 count) { return count > chains_ / 200; };
  const auto share = [&](u64 count) {
    return formatted("{:.1f}%", 100.0 * static_cast<double>(count) / static_cast<double>(chains_));
  };
  std::string text;
  if (shows(cut_)) {
    const auto worst =
        std::ranges::max_element(cut_in_, {}, [](const auto& entry) { return entry.second; });
    text = formatted(
        "{} of the call chains were cut short, at [truncated], where they reached code without "
        "frame pointers, most often in {}.\n",
        share(cut_), worst->first);
  }
  if (shows(with_gaps_))
    text += formatted(
        "{} of the call chains skip a function, at [missing caller], since its callee had made no "
        "frame.\n",
        share(with_gaps_));
  return text.empty() ? text
                      : text +
                            "For whole chains, record with 'reperf record -g', and follow any "
                            "advice that it prints; or with --call-graph dwarf.";
}

}  // namespace reperf
