#include "analysis/profile/used_binaries.h"

#include "analysis/profile/profiler.h"

namespace reperf {

std::set<BinaryId> find_used_binaries(Session& session, bool with_chains) {
  const ProfileOptions options{
      .filter = {.guests = true},
      .grain = Grain::binary,
      .names = with_chains,
      .call_chains = with_chains,
      .chains = {.max_stack = ~u32{0}, .inlines = Inlines::none, .raw_chains = true}};
  std::set<BinaryId> used;
  for (const Place& place : build_profile(session, options).places) used.insert(place.binary);
  return used;
}

}  // namespace reperf
