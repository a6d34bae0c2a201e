#include "output/terminal/detail_reader.h"

namespace reperf {

ProfileOptions DetailReader::options_without_chains() const {
  ProfileOptions wanted = options_of_rows();
  wanted.call_chains = wanted.whole_chains = false;
  return wanted;
}

Profile DetailReader::threads() const {
  ProfileOptions wanted = options_without_chains();
  wanted.keys.list = with_threads(wanted.keys).of_samples();
  wanted.grain = Grain::binary;
  wanted.names = wanted.filter.only_named || !wanted.filter.symbols.empty();
  return read_(wanted);
}

Profile DetailReader::of_thread(Tid tid) const {
  ProfileOptions wanted = options_of_rows();
  wanted.keys = with_threads(wanted.keys);
  wanted.keeps_hits = true;
  wanted.filter.tids = {tid};
  return read_(wanted);
}

Profile DetailReader::code_around(const Place& function) const {
  const auto& binaries = rows_.profile().binaries;
  ProfileOptions wanted = options_without_chains();
  wanted.keeps_hits = true;
  wanted.filter.binaries = {rows_.binary_of(function)};
  Profile profile = read_(wanted);
  // Binaries have the same ids in every reading. This one may lack a caller's.
  profile.binaries.resize(std::max(profile.binaries.size(), binaries.size()));
  profile.binaries[raw(function.binary)] = binaries[raw(function.binary)];
  return profile;
}

}  // namespace reperf
