#include "reading/session/repairs/deferred_chains.h"

namespace reperf {

void DeferredChains::note_sample(Tid tid, u64 cookie, Timestamp time) {
  Timestamp& earliest = waiting_.try_emplace({tid, cookie}, time).first->second;
  earliest = std::min(earliest, time);
}

void DeferredChains::add(Tid tid, const DeferredCallchain& chain, RecordTime moment) {
  chains_[{tid, chain.cookie}] = {
      &*distinct_chains_.emplace(as_text(chain.addresses.bytes())).first, moment};
}

void DeferredChains::settle(RecordTime horizon) {
  std::erase_if(waiting_, [&](const auto& sample) {
    const auto chain = chains_.find(sample.first);
    return chain != chains_.end() && chain->second.moment < horizon;
  });
}

Words DeferredChains::find(Tid tid, u64 cookie, ByteOrder order) const {
  const auto found = chains_.find({tid, cookie});
  return found != chains_.end() ? Words(*found->second.addresses, order) : Words();
}

std::optional<Timestamp> DeferredChains::earliest_waiting() const {
  std::optional<Timestamp> earliest;
  for (const auto& [key, time] : waiting_) earliest = std::min(time, earliest.value_or(time));
  return earliest;
}

}  // namespace reperf
