#include "fleet/sql/scratch_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr std::string_view kScratchPrefix = "reperf-duckdb-";

/// Empty unless the folder is this user's, and nobody holds it or has just removed it.
UniqueFd lock_own_folder(const std::string& path) {
  UniqueFd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder || ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) return {};
  const struct stat status = file_status(folder.get());
  return status.st_uid == ::geteuid() && status.st_nlink > 0 ? std::move(folder) : UniqueFd();
}

void remove_abandoned_folders(const std::string& parent) {
  for (const std::string& name : list_directory(parent)) {
    if (!name.starts_with(kScratchPrefix)) continue;
    const std::string path = formatted("{}/{}", parent, name);
    if (const UniqueFd lock = lock_own_folder(path)) const TemporaryName removed(path + '/');
  }
}

}  // namespace

ScratchFolder::ScratchFolder() {
  // /tmp is often in memory. A second try is for a folder that another process took as abandoned.
  for (const std::string& parent : {environment("TMPDIR"), environment("TMPDIR"),
                                    std::string("/var/tmp"), std::string("/tmp")}) {
    if (parent.empty()) continue;
    remove_abandoned_folders(parent);
    std::string path = formatted("{}/{}XXXXXX", parent, kScratchPrefix);
    if (::mkdtemp(path.data()) == nullptr) continue;
    lock_ = lock_own_folder(path);
    if (!lock_) continue;
    path_ = path + '/';
    name_.emplace(path_);
    return;
  }
}

UniqueFd ScratchFolder::unnamed_file() const {
  constexpr const char* kFix = "Set TMPDIR to a directory with room.";
  if (path_.empty()) throw Error("cannot make a temporary folder", kFix);
  std::string path = path_ + "XXXXXX";
  UniqueFd file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw system_error("cannot make a file in " + path_, errno, kFix);
  ::unlink(path.c_str());
  return file;
}

}  // namespace reperf
