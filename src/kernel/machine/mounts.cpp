#include "kernel/machine/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/mount.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/pattern.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

void list_cgroups(const std::string& root, const std::string& name,
                  std::vector<std::string>& names) {
  for (const std::string& entry : list_directory(formatted("{}/{}", root, name))) {
    const std::string child = name.empty() ? entry : formatted("{}/{}", name, entry);
    struct stat status {};
    if (::stat(formatted("{}/{}", root, child).c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
      continue;
    names.push_back(child);
    list_cgroups(root, child, names);
  }
}

}  // namespace

std::vector<Mount> read_mounts() {
  std::vector<Mount> mounts;
  const auto close_table = [](FILE* table) { ::endmntent(table); };
  const std::unique_ptr<FILE, decltype(close_table)> table(::setmntent("/proc/self/mounts", "re"));
  mntent entry{};
  std::array<char, 8192> strings{};
  while (table && ::getmntent_r(table.get(), &entry, strings.data(), strings.size()) != nullptr) {
    mounts.push_back({entry.mnt_dir, entry.mnt_type, entry.mnt_opts});
  }
  return mounts;
}

UniqueFd mount_detached(const char* type) {
  const UniqueFd context(::fsopen(type, FSOPEN_CLOEXEC));
  if (!context || ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return {};
  return UniqueFd(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
}

CgroupTree::CgroupTree() {
  for (const Mount& mount : read_mounts()) {
    // A version 1 hierarchy that has the controller takes it away from the unified one.
    if (mount.type == "cgroup" && mount.options.find("perf_event") != std::string::npos) {
      root_ = mount.directory;
      return;
    }
    if (mount.type == "cgroup2" && root_.empty()) root_ = mount.directory;
  }
  if (root_.empty())
    throw Error("no cgroup hierarchy is mounted",
                "Mount one: sudo mount -t cgroup2 none /sys/fs/cgroup");
}

UniqueFd CgroupTree::open(std::string_view name) const {
  UniqueFd fd(::open(formatted("{}/{}", root_, name).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd) return fd;
  throw system_error(formatted("cannot open the cgroup '{}'", printable(name)), errno,
                     formatted("Name a directory below {}, without that prefix.", root_));
}

std::vector<std::string> CgroupTree::expand(std::string_view pattern) const {
  if (pattern.find_first_of("{}[]()|*+?^$") == std::string_view::npos)
    return {std::string(pattern)};
  const Pattern expression(pattern, "^system.slice/.*");
  std::vector<std::string> names{"/"};
  list_cgroups(root_, "", names);
  std::erase_if(names, [&](const std::string& name) { return !expression.matches(name); });
  if (names.empty()) {
    throw Error(formatted("no cgroup matches '{}'", printable(pattern)),
                formatted("The cgroups are the directories below {}.", root_));
  }
  return names;
}

}  // namespace reperf
