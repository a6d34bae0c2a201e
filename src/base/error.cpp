#include "base/error.h"

#include <system_error>

#include "base/strings/formatted.h"

namespace reperf {

namespace {

/// The remedy for a failure that has the same one wherever it happens.
std::string usual_fix(int error_number) {
  switch (error_number) {
    case EMFILE: return "Raise the limit on open files (ulimit -n).";
    case ENFILE: return "Raise the machine's limit on open files (sysctl fs.file-max).";
    case ENOMEM: return "Free some memory, or raise the limit on it (ulimit -v).";
    case ENOSPC:
    case EDQUOT: return "Free some space.";
    case EIO: return "Check the device ('sudo dmesg').";
    default: return {};
  }
}

}  // namespace

std::string errno_text(int error_number) { return std::generic_category().message(error_number); }

Error system_error(std::string_view what, int error_number, std::string fix) {
  // Running out of descriptors has nothing to do with the file that the caller advises on.
  if (fix.empty() || error_number == EMFILE || error_number == ENFILE)
    fix = usual_fix(error_number);
  return Error(formatted("{}: {}", what, errno_text(error_number)), std::move(fix));
}

}  // namespace reperf
