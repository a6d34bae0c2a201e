#include "symbols/finding/jit_map_file.h"

#include <fcntl.h>
#include <unistd.h>
#include "base/formatted.h"
#include "base/text.h"
#include "kernel/machine/procfs.h"

namespace reperf {
JitMapFile::JitMapFile(Pid pid)
    : directory_(::open(formatted("/proc/{}/root/tmp", raw(pid)).c_str(),
                        O_PATH | O_DIRECTORY | O_CLOEXEC)),
      owner_(owner_of(pid).value_or(0)) {
  const std::string status = read_file(formatted("/proc/{}/status", raw(pid))).value_or("");
  const auto ids = split(find_keyed_line(status, "NSpid"), " \t");
  name_ = formatted("perf-{}.map", ids.empty() ? std::to_string(raw(pid)) : ids.back());
}

UniqueFd JitMapFile::open() const {
  struct stat status {};
  if (::fstatat(directory_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode) ||
      (status.st_uid != owner_ && status.st_uid != 0 && status.st_uid != ::geteuid()))
    return {};
  UniqueFd fd(
      ::openat(directory_.get(), name_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return fd && file_status(fd.get()).st_ino == status.st_ino ? std::move(fd) : UniqueFd();
}

std::string jit_map_path(Pid pid) { return formatted("/tmp/perf-{}.map", raw(pid)); }

}  // namespace reperf
