#include "symbols/finding/origin.h"

#include <tuple>

#include "kernel/machine/running_kernel.h"
#include "symbols/finding/file_check.h"

namespace reperf {
namespace {

/// If none of a recording's first files is here, it is not from here.
constexpr unsigned kMaxFilesTried = 64;

timespec boot_time() {
  timespec now{};
  timespec uptime{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return {now.tv_sec - uptime.tv_sec, 0};
}

}  // namespace

RecordingOrigin::RecordingOrigin(std::string hostname, std::string os_release, timespec written)
    : hostname_(std::move(hostname)), os_release_(std::move(os_release)), written_(written) {}

void RecordingOrigin::note_kernel(const BuildId& id, Address landmark_address) {
  const std::scoped_lock lock(mutex_);
  if (!id.empty()) kernel_build_id_ = id;
  if (landmark_address != Address{}) landmark_address_ = landmark_address;
}

void RecordingOrigin::note_mapped_file(const std::string& path, const FileIdentity& file) {
  if (!hostname_.empty() || !file.known()) return;
  const std::scoped_lock lock(mutex_);
  if (has_our_files_ || ++files_tried_ > kMaxFilesTried) return;
  const UniqueFd fd = open_regular_file(path);
  has_our_files_ = fd && is_same_file(fd.get(), file);
}

BuildId RecordingOrigin::kernel_build_id() const {
  const std::scoped_lock lock(mutex_);
  return kernel_build_id_;
}

bool RecordingOrigin::is_this_host() const {
  const SystemNames here = system_names();
  return hostname_ == here.hostname && os_release_ == here.release;
}

bool RecordingOrigin::is_running_kernel() const {
  const std::scoped_lock lock(mutex_);
  if (!kernel_build_id_.empty()) return kernel_build_id_ == running_kernel_build_id();
  if (!hostname_.empty()) return is_this_host();
  // A cut file names no machine. It is from this boot if it mapped our very files, is no older
  // than the boot, and found the kernel where it is now.
  return has_our_files_ && !predates(boot_time()) &&
         (landmark_address_ == Address{} || landmark_address_ == running_kernel_anchor().address);
}

bool RecordingOrigin::predates(const timespec& time) const {
  return std::tie(written_.tv_sec, written_.tv_nsec) < std::tie(time.tv_sec, time.tv_nsec);
}

}  // namespace reperf
