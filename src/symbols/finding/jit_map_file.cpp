#include "symbols/finding/jit_map_file.h"

#include <fcntl.h>
#include <unistd.h>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/procfs.h"

namespace reperf {
UniqueFd open_tmp_of(Pid pid) {
  return UniqueFd(
      ::open(formatted("/proc/{}/root/tmp", raw(pid)).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

Pid own_id_of(Pid pid) {
  const std::string status = read_file(formatted("/proc/{}/status", raw(pid))).value_or("");
  const auto ids = split(find_keyed_line(status, "NSpid"), " \t");
  return ids.empty() ? pid : Pid{parse_integer<i32>(ids.back()).value_or(raw(pid))};
}

std::string own_jit_map_name(Pid pid) { return formatted("perf-{}.map", raw(own_id_of(pid))); }

std::optional<struct stat> jit_map_status(int directory, const std::string& name, uid_t owner) {
  struct stat status {};
  if (::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode))
    return std::nullopt;
  // Anyone can put a file into /tmp.
  if (status.st_uid != owner && status.st_uid != 0 && status.st_uid != ::geteuid())
    return std::nullopt;
  return status;
}

UniqueFd open_jit_map(int directory, const std::string& name, const struct stat& status) {
  UniqueFd fd(::openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return fd && file_status(fd.get()).st_ino == status.st_ino ? std::move(fd) : UniqueFd();
}

UniqueFd open_jit_map_of(Pid pid) {
  const UniqueFd directory = open_tmp_of(pid);
  const std::string name = own_jit_map_name(pid);
  const auto status = jit_map_status(directory.get(), name, owner_of(pid).value_or(0));
  return status ? open_jit_map(directory.get(), name, *status) : UniqueFd();
}

std::string jit_map_path(Pid pid) { return formatted("/tmp/perf-{}.map", raw(pid)); }

std::optional<Pid> process_of_jit_map(std::string_view path) {
  std::string_view rest = path.substr(path.find('-') + 1);
  const auto id = parse_integer<i32>(take_until(rest, '.'));
  return id && path == jit_map_path(Pid{*id}) ? std::optional(Pid{*id}) : std::nullopt;
}

}  // namespace reperf
