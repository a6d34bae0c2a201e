#pragma once

#include <span>
#include <vector>

#include "history/resolver.h"

namespace reperf {

/// A frame for each of these addresses in the guest that `monitor` runs. They need not be those of
/// samples: kvm_exit's guest_rip is one. `binary->identity().mode` tells guest_kernel from
/// guest_user. Use the frames for their names only: their binaries are not in the catalog.
///
/// Whether a file fits the guest is judged from the addresses, so pass all that there are in one
/// call, in an order that depends only on the recording. What does not fit is reported by
/// `BinaryCatalog::problems`. Call it between visits, on one thread.
std::vector<Frame> name_guest_code(const BinaryCatalog& binaries, Pid monitor,
                                   std::span<const Address> addresses);

}  // namespace reperf
