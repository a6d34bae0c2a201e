#include "capture/recording/output_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <filesystem>

#include "base/clock_reading.h"
#include "base/error.h"
#include "base/local_time.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

u64 file_stamp_now() { return raw(time_on(CLOCK_REALTIME)) / (kNanosPerSecond / 100); }

std::string format_file_stamp(u64 stamp) {
  return formatted("{}{:02}",
                   local_time_text(static_cast<std::time_t>(stamp / 100), "%Y%m%d%H%M%S"),
                   stamp % 100);
}

OutputDirectory::OutputDirectory(const std::string& path, bool claims) : path_(path) {
  if (path == "-") return;
  std::error_code ignored;
  std::filesystem::path file(path);
  if (std::filesystem::is_symlink(file, ignored))
    file = std::filesystem::weakly_canonical(file, ignored);
  fd_.reset(::open(file.has_parent_path() ? file.parent_path().c_str() : ".",
                   O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A directory takes only shared locks, so each recorder takes one and then looks for another's.
  struct flock lock {};
  lock.l_type = F_RDLCK;
  lock.l_start = static_cast<off_t>(std::hash<std::string>()(file.filename().string()) >> 2);
  lock.l_len = 1;
  if (!fd_ || (claims && ::fcntl(fd_.get(), F_OFD_SETLK, &lock) != 0)) return;
  lock.l_type = F_WRLCK;
  if (::fcntl(fd_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
    throw Error(formatted("another recorder is writing files named after '{}'", printable(path)),
                "Stop it, or name another file with -o.");
  }
}

void OutputDirectory::sync_contents(int file) const {
  if (S_ISREG(file_status(file).st_mode)) check_sync(::fdatasync(file));
}

void OutputDirectory::sync_entries(int file) const {
  if (path_ != "-" && S_ISREG(file_status(file).st_mode))
    check_sync(fd_ ? ::fsync(fd_.get()) : ::syncfs(file));
}

void OutputDirectory::check_sync(int result) const {
  // Some file systems have nothing to sync, and say so.
  if (result == 0 || errno == EINVAL || errno == ENOTSUP) return;
  throw system_error(
      formatted("cannot write to '{}'", printable(path_)), errno,
      "Check the device ('sudo dmesg') and its free space, or name another place with -o.");
}

}  // namespace reperf
