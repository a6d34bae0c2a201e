#include "kernel/events/tracefs.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include <fcntl.h>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/pmu.h"
#include "kernel/machine/mounts.h"

namespace reperf {
namespace {

/// Plain `access` would leave out the capabilities of a user other than root.
bool may_reach(const std::string& path, int mode) {
  return ::faccessat(AT_FDCWD, path.c_str(), mode, AT_EACCESS) == 0;
}

std::string event_path(std::string_view tracepoint, std::string_view file) {
  const std::string_view system = take_until(tracepoint, ':');
  return formatted("events/{}/{}/{}", system, tracepoint, file);
}

/// The entries of a directory that match a pattern. A plain name needs no listing.
std::vector<std::string> matching_entries(const std::string& directory, std::string_view pattern) {
  if (pattern.find_first_of("*?[") == std::string_view::npos) return {std::string(pattern)};
  std::vector<std::string> names = list_directory(directory);
  std::erase_if(names, [&](const std::string& name) { return !matches_glob(pattern, name); });
  return names;
}

}  // namespace

const std::string& Tracefs::directory() const {
  if (!directory_.empty()) return directory_;
  std::string closed;
  for (const Mount& mount : read_mounts()) {
    // Not debugfs: looking into it would mount tracefs there for everyone.
    if (mount.type != "tracefs") continue;
    if (may_reach(mount.directory + "/events/header_page", R_OK))
      return directory_ = mount.directory;
    closed = mount.directory;
  }
  private_mount_ = mount_detached("tracefs");
  if (private_mount_) return directory_ = formatted("/proc/self/fd/{}", private_mount_.get());
  if (!closed.empty()) {
    throw Error(formatted("this user may not read the tracepoints in {}", closed),
                formatted("Run as root, or open them to your group: sudo mount -o remount,gid=$(id "
                          "-g),mode=750 {}",
                          closed));
  }
  throw Error("tracepoints need tracefs, which is not mounted",
              "Run as root, or mount it for your group: sudo mount -t tracefs -o gid=$(id "
              "-g),mode=750 tracefs /sys/kernel/tracing");
}

std::optional<Error> Tracefs::obstacle() const {
  try {
    directory();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

std::vector<std::string> Tracefs::find(std::string_view system, std::string_view name) const {
  const std::string events = directory() + "/events";
  std::vector<std::string> found;
  for (const std::string& a_system : matching_entries(events, system)) {
    for (const std::string& a_name : matching_entries(formatted("{}/{}", events, a_system), name)) {
      if (may_reach(formatted("{}/{}/{}/id", events, a_system, a_name), F_OK)) {
        found.push_back(formatted("{}:{}", a_system, a_name));
      }
    }
  }
  return found;
}

u64 Tracefs::id_of(std::string_view tracepoint) const {
  const auto id = parse_integer<u64>(trim(read(event_path(tracepoint, "id"))));
  if (!id)
    throw system_error(formatted("cannot read the id of the tracepoint {}", tracepoint), errno,
                       "Run as root.");
  return *id;
}

std::string Tracefs::format_of(std::string_view tracepoint) const {
  std::string format = read(event_path(tracepoint, "format"));
  if (format.empty())
    throw system_error(formatted("cannot read the format of the tracepoint {}", tracepoint), errno,
                       "Run as root.");
  return format;
}

UniqueFd Tracefs::open_to_append(std::string_view path) const {
  // With O_TRUNC, opening a list of probes would delete them all.
  return UniqueFd(
      ::open(formatted("{}/{}", directory(), path).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
}

std::string Tracefs::read(std::string_view path) const {
  return read_file(formatted("{}/{}", directory(), path)).value_or("");
}

}  // namespace reperf
