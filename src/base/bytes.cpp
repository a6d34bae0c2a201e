#include "base/bytes.h"

#include "base/strings/formatted.h"

namespace reperf {

void throw_too_short(u64 wanted, size_t left) {
  throw Malformed(formatted("a field needs {} bytes where {} are left", wanted, left));
}

}  // namespace reperf
