#pragma once

#include "capture/guests/guest_file_maker.h"

namespace reperf {

/// Finds the symbols of each guest's kernel in its monitor's memory, and keeps nothing else of it.
GuestFileMaker guest_kernel_maker();

}  // namespace reperf
