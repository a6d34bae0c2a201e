#include "capture/probes/probe_list.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <unistd.h>
#include <cerrno>
#include <chrono>
#include <random>
#include <thread>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/names/mapped_file.h"

namespace reperf {
namespace {

constexpr std::string_view kRunGroupPrefix = "reperf_run_";
constexpr size_t kRunNumberDigits = 15;

std::string_view probe_file(ProbeList::Of kind) {
  return kind == ProbeList::Of::kernel ? "kprobe_events" : "uprobe_events";
}

std::string as_probe_path(std::string_view tracepoint) {
  const std::string_view group = take_until(tracepoint, ':');
  return formatted("{}/{}", group, tracepoint);
}

std::optional<u64> run_number_of(std::string_view tracepoint) {
  const std::string_view group = take_until(tracepoint, ':');
  if (!group.starts_with(kRunGroupPrefix) ||
      group.size() != kRunGroupPrefix.size() + kRunNumberDigits)
    return std::nullopt;
  return parse_integer<u64>(group.substr(kRunGroupPrefix.size()), 16);
}

struct flock lock_for_run(u64 number) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(number);
  lock.l_len = 1;
  return lock;
}

/// The kernel takes each write as whole commands.
int write_probe_command(int fd, const std::string& line) {
  return ::write(fd, line.data(), line.size()) < 0 ? errno : 0;
}

int delete_probe(int fd, std::string_view tracepoint) {
  return write_probe_command(fd, formatted("-:{}\n", as_probe_path(tracepoint)));
}

}  // namespace

std::string probe_place(const ProbedBinary& binary, ElfAddress address,
                        std::optional<ElfAddress> semaphore) {
  // The path is looked up again, and offsets are right only in the file that was decoded.
  const bool is_usable = binary.path().find_first_of(" \t\r\n\v\f#") == std::string::npos &&
                         is_reachable(binary.path(), binary.file().fd());
  const std::string path =
      is_usable ? binary.path() : formatted("/proc/self/fd/{}", binary.file().fd());
  return formatted("{}:{:#x}{}", path, raw(binary.offset_of(address)),
                   semaphore ? formatted("({:#x})", raw(binary.offset_of(*semaphore))) : "");
}

std::string probe_identifier(std::string_view text) {
  constexpr size_t kLongest = 48;
  std::string name;
  for (const char letter : text) {
    if (absl::ascii_isalnum(static_cast<u8>(letter)) || letter == '_') {
      name += letter;
    } else if (!name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.empty() || absl::ascii_isdigit(static_cast<u8>(name[0]))) name.insert(0, "p_");
  return name.substr(0, kLongest);
}

std::string probe_definition(std::string_view tracepoint, const ProbeSite& site) {
  return formatted("{}:{} {}{}{}\n", site.on_return ? 'r' : 'p', as_probe_path(tracepoint),
                   site.place, site.fields.empty() ? "" : " ", site.fields);
}

ProbeList::ProbeList(const Tracefs& tracefs, Of kind) {
  if (tracefs.obstacle())
    throw Error("this user may not make probes, which takes writing to tracefs", "Run as root.");
  fd_ = tracefs.open_to_append(probe_file(kind));
  if (fd_) return;
  if (errno == ENOENT) {
    throw Error(formatted("this kernel has no {}", probe_file(kind)),
                formatted("Run on one with CONFIG_{}.", upper_case(probe_file(kind))));
  }
  throw system_error(formatted("cannot make probes in {}", probe_file(kind)), errno,
                     "Run as root, on a kernel that is not locked down.");
}

std::vector<ListedProbe> ProbeList::read(const Tracefs& tracefs, Of kind) {
  std::vector<ListedProbe> probes;
  const std::string text = tracefs.read(probe_file(kind));
  for (std::string_view line : split(text, "\n")) {
    std::string_view event = take_word(line);
    const bool on_return = take_until(event, ':').starts_with('r');
    const std::string_view group = take_until(event, '/');
    const std::string_view place = take_word(line);
    probes.push_back({formatted("{}:{}", group, event),
                      {on_return, std::string(place), std::string(trim(line))}});
  }
  return probes;
}

void ProbeList::add(const std::string& tracepoint, std::span<const ProbeSite> sites) const {
  for (const ProbeSite& site : sites) {
    const std::string line = probe_definition(tracepoint, site);
    const int error = write_probe_command(fd(), line);
    if (error == 0) continue;
    if (&site != sites.data()) remove(tracepoint);
    throw system_error(formatted("the kernel refuses the probe '{}'", printable(trim(line))), error,
                       error == ENOENT ? "Check its name: 'reperf probe -F' lists the functions."
                                       : "The file error_log in tracefs may say why. Several "
                                         "places in one event need Linux 5.4.");
  }
}

int ProbeList::remove(std::string_view tracepoint) const { return delete_probe(fd(), tracepoint); }

void RunProbes::remove_abandoned(const Tracefs& tracefs) {
  const UniqueFd list = tracefs.open_to_append(probe_file(ProbeList::Of::programs));
  std::set<std::string> abandoned;
  for (const ListedProbe& probe : ProbeList::read(tracefs, ProbeList::Of::programs)) {
    const auto number = run_number_of(probe.tracepoint);
    struct flock lock = lock_for_run(number.value_or(0));
    if (number && ::fcntl(list.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK)
      abandoned.insert(probe.tracepoint);
  }
  for (const std::string& tracepoint : abandoned) delete_probe(list.get(), tracepoint);
}

RunProbes::RunProbes(const Tracefs& tracefs)
    : list_(tracefs, ProbeList::Of::programs), owner_(::getpid()) {
  remove_abandoned(tracefs);
  std::random_device source;
  const u64 number = (u64{source()} << 32 | source()) >> (64 - 4 * kRunNumberDigits);
  struct flock lock = lock_for_run(number);
  if (::fcntl(list_.fd(), F_OFD_SETLK, &lock) != 0)
    throw system_error("cannot lock uprobe_events", errno, "Try again.");
  group_ = formatted("{}{:0{}x}", kRunGroupPrefix, number, kRunNumberDigits);
}

RunProbes::~RunProbes() {
  if (::getpid() != owner_) return;
  // The kernel may still be freeing the events of tasks that have just ended.
  constexpr int kMostWaits = 100;
  int waits = 0;
  for (const std::string& tracepoint : tracepoints_) {
    while (list_.remove(tracepoint) == EBUSY && waits++ < kMostWaits)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

std::string RunProbes::add(std::string_view hint, std::span<const ProbeSite> sites) {
  std::string tracepoint =
      formatted("{}:{}_{}", group_, probe_identifier(hint), tracepoints_.size());
  list_.add(tracepoint, sites);
  return tracepoints_.emplace_back(std::move(tracepoint));
}

bool RunProbes::is_of_run(std::string_view tracepoint) {
  return run_number_of(tracepoint).has_value();
}

}  // namespace reperf
