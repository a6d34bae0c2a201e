#include "base/temporary_name.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <tuple>

namespace reperf {
namespace {

/// Static and free of locks, since a signal handler reads it.
std::array<std::atomic<const std::string*>, 8> temporary_names;

}  // namespace

TemporaryName::TemporaryName(const std::string& path)
    : path_(std::make_unique<const std::string>(path)) {
  for (; place_ < temporary_names.size(); ++place_) {
    const std::string* none = nullptr;
    if (temporary_names[place_].compare_exchange_strong(none, path_.get())) break;
  }
}

TemporaryName::~TemporaryName() {
  if (!kept_) ::unlink(path_->c_str());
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
    if (const std::string* path = place.exchange(nullptr)) ::unlink(path->c_str());
  }
}

}  // namespace reperf
