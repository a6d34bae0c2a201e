#include "reading/session/deferred_chains.h"

namespace reperf {

void DeferredChains::note_sample(Tid tid, u64 cookie, Timestamp time) {
  if (!chains_.contains({tid, cookie})) waiting_.emplace(Key{tid, cookie}, time);
}

void DeferredChains::add(Tid tid, const DeferredCallchain& chain) {
  chains_[{tid, chain.cookie}] = &*distinct_chains_.emplace(as_text(chain.addresses.bytes())).first;
  waiting_.erase({tid, chain.cookie});
}

Words DeferredChains::find(Tid tid, u64 cookie, ByteOrder order) const {
  const auto found = chains_.find({tid, cookie});
  return found != chains_.end() ? Words(*found->second, order) : Words();
}

std::optional<Timestamp> DeferredChains::earliest_waiting() const {
  std::optional<Timestamp> earliest;
  for (const auto& [key, time] : waiting_) earliest = std::min(time, earliest.value_or(time));
  return earliest;
}

}  // namespace reperf
