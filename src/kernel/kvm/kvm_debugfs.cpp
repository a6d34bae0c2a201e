#include "kernel/kvm/kvm_debugfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "base/shortage.h"
#include "base/strings/text.h"
#include "kernel/machine/mounts.h"
#include "kernel/machine/process_search.h"

namespace reperf {
namespace {

UniqueFd open_in_debugfs(int folder, const char* path, int flags = 0) {
  UniqueFd file(::openat(folder, path, O_RDONLY | O_CLOEXEC | flags));
  if (!file && Shortage::is(errno)) throw Shortage("cannot open a file in debugfs", errno);
  return file;
}

/// On failure, errno is set.
std::optional<u64> read_debugfs_number(int folder, const char* path) {
  const UniqueFd file = open_in_debugfs(folder, path);
  if (!file) return std::nullopt;
  std::array<char, 32> text{};
  const ssize_t length = ::read(file.get(), text.data(), text.size());
  if (length <= 0) return std::nullopt;
  return parse_integer<u64>({text.data(), static_cast<size_t>(length) - 1});
}

std::vector<VmFolderName> list_subfolders(int folder) {
  std::vector<VmFolderName> names;
  UniqueFd own = open_in_debugfs(folder, ".", O_DIRECTORY);
  const auto close = [](DIR* directory) { ::closedir(directory); };
  const std::unique_ptr<DIR, decltype(close)> directory(own ? ::fdopendir(own.get()) : nullptr);
  if (!directory) return names;
  own.release();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* entry = ::readdir(directory.get())) {
    if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
      names.push_back({entry->d_name, entry->d_ino});
  }
  return names;
}

UniqueFd open_kvm_folder() {
  for (const Mount& mount : read_mounts()) {
    if (mount.type != "debugfs") continue;
    const std::string path = mount.directory + "/kvm";
    if (UniqueFd folder = open_in_debugfs(AT_FDCWD, path.c_str(), O_DIRECTORY)) return folder;
  }
  const UniqueFd mount = mount_detached("debugfs");
  return mount ? open_in_debugfs(mount.get(), "kvm", O_DIRECTORY) : UniqueFd();
}

}  // namespace

Tid VmFolderName::creator() const {
  std::string_view rest = name;
  return Tid{parse_integer<i32>(take_until(rest, '-')).value_or(raw(Tid::none))};
}

VmFolder::VmFolder(VmFolderName name, UniqueFd folder)
    : name_(std::move(name)),
      folder_(std::move(folder)),
      statistics_(choose_statistics([this](std::string_view file) {
        return ::faccessat(folder_.get(), std::string(file).c_str(), F_OK, 0) == 0;
      })) {}

VmCounts VmFolder::read() {
  VmCounts counts;
  // Each refusal is a line in the kernel's log, and lockdown is never lifted.
  if (locked_down_) return counts;
  for (const auto& [counter, file] : statistics_) {
    // The polls come first. Without a new one, the files that tell their outcome need no opening.
    if (counter > VmCounter::halt_polls && latest_[VmCounter::halt_polls] &&
        counts[VmCounter::halt_polls] == latest_[VmCounter::halt_polls]) {
      counts[counter] = latest_[counter];
      continue;
    }
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a NUL follows it.
    const std::optional<u64> value = read_debugfs_number(folder_.get(), file.data());
    if (!value) {
      locked_down_ = errno == EPERM;
      return {};
    }
    counts[counter] = counts[counter].value_or(0) + *value;
  }
  return latest_ = counts;
}

std::vector<VcpuThread> VmFolder::vcpus() const {
  constexpr std::string_view kPrefix = "vcpu";
  std::vector<VcpuThread> found;
  for (const auto& [folder, inode] : list_subfolders(folder_.get())) {
    if (!folder.starts_with(kPrefix)) continue;
    const auto number = parse_integer<u32>(folder.substr(kPrefix.size()));
    if (!number) continue;
    const auto tid = read_debugfs_number(folder_.get(), (folder + "/pid").c_str());
    found.push_back({tid ? Tid{static_cast<i32>(*tid)} : Tid::none, VcpuId{*number}});
  }
  return found;
}

u64 VmFolder::vcpu_count() const {
  // Each subfolder's ".." is a link, besides the folder's own name and ".".
  return std::max<u64>(file_status(folder_.get()).st_nlink, 2) - 2;
}

KvmDebugfs::KvmDebugfs() {
  if (!is_in_first_pid_namespace()) {
    obstacle_ = CounterGap::other_pid_namespace;
    return;
  }
  folder_ = open_kvm_folder();
  if (!folder_) obstacle_ = CounterGap::no_debugfs;
}

std::vector<VmFolderName> KvmDebugfs::list() const {
  return folder_ ? list_subfolders(folder_.get()) : std::vector<VmFolderName>();
}

std::optional<VmFolder> KvmDebugfs::open(const VmFolderName& name) const {
  UniqueFd folder = open_in_debugfs(folder_.get(), name.name.c_str(), O_DIRECTORY);
  if (!folder || file_status(folder.get()).st_ino != name.inode) return std::nullopt;
  return VmFolder(name, std::move(folder));
}

}  // namespace reperf
