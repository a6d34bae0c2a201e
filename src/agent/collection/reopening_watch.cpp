#include "agent/collection/reopening_watch.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/machine/mounts.h"

namespace reperf {
namespace {

constexpr Milliseconds kBetweenLooksAtCpus{900};
constexpr std::chrono::seconds kBetweenLooksForStrangers{10};
constexpr std::chrono::hours kLongestSession{1};
/// A session keeps the tables of all living programs that ever had a sample, and all that their
/// JITs ever compiled. A new one loads only what runs now.
constexpr u64 kMostOwnMemory = 80 * kMiB;
constexpr std::chrono::minutes kShortestFlawedSession{10};

/// Zero if it is missing.
u64 inode_at(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// A CPU that has been offline, however briefly, has lost its events for good. Its folder
/// "topology" is then a new one.
std::string describe_online_cpus() {
  const std::string folder = sysfs_root() + "/devices/system/cpu";
  std::string text;
  for (const Cpu cpu : Topology().online())
    text +=
        formatted("{}:{} ", raw(cpu), inode_at(formatted("{}/cpu{}/topology", folder, raw(cpu))));
  return text;
}

std::string loaded_module_names() {
  std::string text;
  const std::string modules = read_file("/proc/modules").value_or("");
  for (std::string_view line : split(modules, "\n")) text += take_word(line);
  return text;
}

u64 own_anonymous_memory() {
  const std::string status = read_file("/proc/self/status").value_or("");
  std::string_view value = find_keyed_line(status, "RssAnon");
  return kKiB * parse_integer<u64>(take_word(value)).value_or(0);
}

}  // namespace

ReopeningWatch::ReopeningWatch(const CaptureOptions& capture)
    : is_cpu_wide_(capture.target.is_cpu_wide()),
      cpus_(describe_online_cpus()),
      modules_(loaded_module_names()) {
  for (const EventSpec& event : capture.events) {
    if (!event.cgroup.empty())
      cgroup_paths_.push_back(formatted("{}/{}", CgroupTree().root(), event.cgroup));
  }
  cgroups_ = cgroup_inodes();
  if (capture.target.user) strangers_.emplace(*capture.target.user);
}

std::vector<u64> ReopeningWatch::cgroup_inodes() const {
  std::vector<u64> inodes;
  for (const std::string& path : cgroup_paths_) {
    if (inodes.emplace_back(inode_at(path)) == 0) return {};
  }
  return inodes;
}

bool ReopeningWatch::is_due(const TaskHistory& history, bool ends_interval) {
  // A service that restarts gets a new cgroup of the old name.
  if (const auto inodes = cgroup_inodes(); !inodes.empty() && inodes != cgroups_) return true;
  const Clock::time_point now = Clock::now();
  if (now >= next_look_at_cpus_) {
    next_look_at_cpus_ = now + kBetweenLooksAtCpus;
    if (describe_online_cpus() != cpus_) return true;
  }
  if (strangers_ && (ends_interval || now >= next_look_for_strangers_)) {
    next_look_for_strangers_ = now + kBetweenLooksForStrangers;
    if (strangers_->finds_any(history)) return true;
  }
  if (!ends_interval) return false;
  // Attaching to many threads is dear, so their events are left alone while all is well.
  return (is_cpu_wide_ && now > opened_ + kLongestSession) ||
         (now > opened_ + kShortestFlawedSession &&
          (has_lost_records_ || own_anonymous_memory() > kMostOwnMemory)) ||
         loaded_module_names() != modules_;
}

}  // namespace reperf
