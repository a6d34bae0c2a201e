#include "format/files/writers/recording_writer.h"

#include <cerrno>
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
Error RecordingWriter::write_failure(const std::string& name, int error) {
  std::string fix = "Check the device ('sudo dmesg'), or name another place with -o.";
  if (error == EFBIG)
    fix = "Raise the limit on file size (ulimit -f), or record less with -F or -z.";
  if (error == ENOSPC || error == EDQUOT)
    fix = "Free some space, name another place with -o, or record less with -F or -z.";
  if (error == EPIPE) fix = "Its reader has ended.";
  return system_error(formatted("cannot write to '{}'", printable(name)), error, fix);
}

}  // namespace reperf
