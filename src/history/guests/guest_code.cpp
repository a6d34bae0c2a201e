#include "history/guests/guest_code.h"

#include "history/guests/guest_catalog.h"

namespace reperf {

std::vector<Frame> name_guest_code(const BinaryCatalog& binaries, Pid monitor,
                                   std::span<const Address> addresses) {
  const std::string& machine = binaries.architecture();
  const bool has_user_half = machine == "x86_64" || machine == "aarch64" || machine == "arm64";
  std::vector<Frame> frames;
  frames.reserve(addresses.size());
  for (const auto& [mode, region] :
       binaries.guests().place_code(monitor, addresses, has_user_half)) {
    const Address address = addresses[frames.size()];
    frames.push_back(region
                         ? Frame{address, region->binary, address - region->start + region->offset}
                         : Frame{address, &binaries.unknown(mode), raw(address)});
    name_frame(frames.back());
  }
  return frames;
}

}  // namespace reperf
