#pragma once

#include <string>

#include "format/records/build_id.h"

namespace reperf {

struct KernelModule {
  std::string name;
  /// 0 if addresses are hidden from this user.
  Address start{};
  u64 size = 0;
  BuildId build_id;
};

}  // namespace reperf
