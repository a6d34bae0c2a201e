#include "agent/labels/owner_table.h"

#include "agent/labels/container_names.h"
#include "analysis/keys/label_reader.h"
#include "base/strings/formatted.h"
#include "capture/draining/native_records.h"
#include "kernel/machine/mounts.h"
#include "kernel/opening/event_grid.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

constexpr int kMostEndedAncestors = 32;

/// Under version 1, a process has a cgroup in each hierarchy, and not every manager uses them all.
/// This is the one that says most; empty if the process has gone.
std::string read_telling_cgroup(Pid pid) {
  const std::string lines = read_file(formatted("/proc/{}/cgroup", raw(pid))).value_or("");
  std::string_view best;
  int best_score = -1;
  for (std::string_view path : split(lines, "\n")) {
    take_until(path, ':');
    take_until(path, ':');
    const CgroupOwners owners = owners_of_cgroup(path);
    const int score = (owners.container.empty() ? 0 : 2) + (owners.unit.empty() ? 0 : 1);
    if (score > best_score) std::tie(best, best_score) = std::pair(path, score);
  }
  // A process that is exiting has been moved to the root of those hierarchies.
  const auto status = best_score == 0 ? read_task_status(main_thread(pid)) : std::nullopt;
  return best_score == 0 && (!status || status->zombie) ? "" : std::string(best);
}

}  // namespace

bool samples_can_tell_cgroups() {
  const std::vector<Mount> mounts = read_mounts();
  if (std::ranges::count(mounts, "cgroup2", &Mount::type) == 0 ||
      read_file("/proc/self/cgroup").value_or("").find("perf_event:") != std::string::npos)
    return false;
  // It takes Linux 5.7 and CONFIG_CGROUP_PERF.
  EventAttr attr{
      .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .sample_type = PERF_SAMPLE_CGROUP};
  attr.set(AttrFlag::exclude_kernel);
  return static_cast<bool>(UniqueFd(open_on_own_thread(attr)));
}

class OwnerTable::Reader : public LabelReader {
 public:
  Reader(const Key& key, const SortKeys&, const Session&)
      : table_(*static_cast<const OwnerKey&>(key).table) {}

  u64 read(SampleReader& reader) override {
    const Sample& sample = reader.whole();
    return table_.number_of(sample.cgroup, sample.pid != Pid::none
                                               ? sample.pid
                                               : reader.session().history().process_of(sample.tid));
  }

 private:
  OwnerTable& table_;
};

OwnerTable::OwnerTable()
    : key_{{.name = "owners", .make_reader = make_label_reader<Reader>, .is_final = true}, this} {}

void OwnerTable::observe(std::string& records, const EventList& events) {
  std::vector<Pid> sampled;
  erase_records_if(records, [&](const Record& record, size_t) {
    if (record.type == RecordType::cgroup) {
      const CgroupRecord cgroup = decode_cgroup(record);
      cgroups_[cgroup.id].path = cgroup.path;
    } else if (record.type == RecordType::fork) {
      if (const TaskRecord task = decode_task(record); task.pid != task.parent_pid)
        processes_[task.pid] = {.parent = task.parent_pid};
    } else if (record.type == RecordType::comm) {
      // Managers move a process just before its exec.
      if (const CommRecord comm = decode_comm(record); comm.exec)
        processes_[comm.pid].was_asked_about = false;
    } else if (record.type == RecordType::sample) {
      const RecordedEvent* event = events.of_sample(record);
      if (event != nullptr && !event->attr.samples(PERF_SAMPLE_CGROUP))
        sampled.push_back(event->layout.pid_of(record));
    }
    return record.type == RecordType::cgroup;
  });
  // Their samples are read only a round later.
  for (const Pid pid : sampled) path_of(pid);
}

const std::string& OwnerTable::path_of(Pid pid) {
  for (int generation = 0;; ++generation) {
    Process& process = processes_[pid];
    process.is_recent = true;
    if (!std::exchange(process.was_asked_about, true)) {
      if (std::string path = read_telling_cgroup(pid); !path.empty())
        process.path = std::move(path);
    }
    // The children of the first process do not stay in its cgroup.
    if (!process.path.empty() || raw(process.parent) <= 1 || generation == kMostEndedAncestors)
      return process.path;
    pid = process.parent;
  }
}

u64 OwnerTable::number_of(u64 cgroup, Pid pid) {
  const auto known = cgroups_.find(cgroup);
  // In the root of the unified hierarchy, it may still be placed in one of version 1.
  const bool tells = known != cgroups_.end() && known->second.path != "/";
  if (tells) {
    // Beside a stack copy, some kernels give no cgroup for an exiting process that frees its
    // memory.
    Process& process = processes_[pid];
    process.path = known->second.path;
    process.is_recent = true;
  }
  const std::string& path = tells ? known->second.path : path_of(pid);
  const auto [entry, is_new] = numbers_by_path_.try_emplace(path, owners_.size());
  if (is_new) name_container_and_pod(owners_.emplace_back(owners_of_cgroup(printable(path))));
  return entry->second;
}

void OwnerTable::end_interval() {
  owners_.clear();
  numbers_by_path_.clear();
  std::erase_if(processes_, [](const auto& entry) { return !entry.second.is_recent; });
  for (auto& [pid, process] : processes_) process.is_recent = process.was_asked_about = false;
  if (cgroups_.empty()) return;
  // No record tells of a cgroup's removal. Its id is the inode number of its directory.
  absl::erase_if(cgroups_, [](const auto& entry) { return entry.second.was_removed; });
  const CgroupTree tree;
  for (auto& [id, cgroup] : cgroups_) {
    struct stat status {};
    cgroup.was_removed =
        ::stat((tree.root() + cgroup.path).c_str(), &status) != 0 || status.st_ino != id;
  }
}

}  // namespace reperf
