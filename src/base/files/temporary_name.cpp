#include "base/files/temporary_name.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <tuple>

#include "base/files/file.h"

namespace reperf {
namespace {

/// Static and free of locks, since a signal handler reads it.
std::array<std::atomic<const std::string*>, 8> temporary_names;

/// A name with a final slash is a folder of files. A signal handler may call this.
void remove_name(const std::string& path) {
  if (!path.ends_with('/')) {
    ::unlink(path.c_str());
    return;
  }
  const UniqueFd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 4096> entries{};
  for (ssize_t size = 0; (size = ::getdents64(folder.get(), entries.data(), entries.size())) > 0;) {
    for (const char* at = entries.data(); at < entries.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      ::unlinkat(folder.get(), at + offsetof(dirent64, d_name), 0);
      at += entry->d_reclen;
    }
  }
  ::rmdir(path.c_str());
}

}  // namespace

TemporaryName::TemporaryName(const std::string& path)
    : path_(std::make_unique<const std::string>(path)) {
  for (; place_ < temporary_names.size(); ++place_) {
    const std::string* none = nullptr;
    if (temporary_names[place_].compare_exchange_strong(none, path_.get())) break;
  }
}

TemporaryName::~TemporaryName() {
  if (!kept_) remove_name(*path_);
  // A handler on another thread that has taken the path may still be reading it.
  if (place_ < temporary_names.size() && temporary_names[place_].exchange(nullptr) != path_.get())
    std::ignore = path_.release();
}

bool TemporaryName::rename_to(const std::string& path) {
  kept_ = std::rename(path_->c_str(), path.c_str()) == 0;
  return kept_;
}

void TemporaryName::remove_all() {
  for (std::atomic<const std::string*>& place : temporary_names) {
    if (const std::string* path = place.exchange(nullptr)) remove_name(*path);
  }
}

}  // namespace reperf
