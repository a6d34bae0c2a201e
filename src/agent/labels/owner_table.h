#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "analysis/keys/cgroup_owners.h"
#include "analysis/keys/keys.h"

namespace reperf {

/// Whether samples can tell their cgroup, in the hierarchy that services and containers are put in.
bool samples_can_tell_cgroups();

/// Finds the unit, container and pod of each sample, while their files are still there.
///
/// A sample's own cgroup is exact, however briefly its process lived. Without one, /proc is asked
/// about the process, and about its ancestors if it has ended.
class OwnerTable {
 public:
  OwnerTable();
  OwnerTable(const OwnerTable&) = delete;
  OwnerTable& operator=(const OwnerTable&) = delete;
  ~OwnerTable() = default;

  /// Takes in a round. It removes the records of cgroups, which a history would never forget.
  void observe(std::string& records, const EventList& events);

  /// The numbers in its labels are for `owners`, and hold until `end_interval`.
  [[nodiscard]] const Key& key() const { return key_; }
  [[nodiscard]] const CgroupOwners& owners(const Label& label) const {
    return owners_[static_cast<size_t>(label.number)];
  }
  void end_interval();

 private:
  class Reader;
  struct OwnerKey : Key {
    OwnerTable* table = nullptr;
  };
  struct Cgroup {
    std::string path;
    bool was_removed = false;
  };
  struct Process {
    Pid parent = Pid::none;
    /// Empty until /proc has told it.
    std::string path;
    /// These two are about the present interval.
    bool was_asked_about = false;
    bool is_recent = true;
  };

  u64 number_of(u64 cgroup, Pid pid);
  const std::string& path_of(Pid pid);

  OwnerKey key_;
  absl::flat_hash_map<u64, Cgroup> cgroups_;
  std::map<Pid, Process> processes_;
  std::vector<CgroupOwners> owners_;
  absl::flat_hash_map<std::string, u64> numbers_by_path_;
};

}  // namespace reperf
