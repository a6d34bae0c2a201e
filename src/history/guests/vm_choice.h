#pragma once

#include <span>
#include <string>
#include <vector>

#include "format/records/guests/guest_identity.h"

namespace reperf {

class GuestTable;
class TaskHistory;

/// VMs as the user named them: by name, or by the pid of the monitor.
class VmChoice {
 public:
  /// What a word of digits means.
  enum class Numbers : u8 {
    /// As for --pid.
    pids,
    /// As for --vm: the VM of that name if there is one, and otherwise the pid.
    names_first,
  };

  /// Adds a list with commas between its words. As in QEMU's -name, a doubled comma is part of a
  /// name. Throws if a word is empty.
  void add(std::string_view list, Numbers numbers);

  [[nodiscard]] bool empty() const { return words_.empty(); }
  /// The words that can only be pids.
  [[nodiscard]] std::vector<Pid> plain_pids() const;
  /// Whether any word is more than that.
  [[nodiscard]] bool has_names() const;

  /// `comm` is the process's name, which stands in if the table has none for it. An empty choice
  /// matches everything.
  [[nodiscard]] bool matches(Pid pid, const GuestTable& table, std::string_view comm = {}) const;

  /// The pids that the words stand for among these VMs, in order and each once. If a word other
  /// than a plain pid fits none, it throws an error that lists them. `where` ends the sentence
  /// "there is no VM 'x'", as "in 'perf.data'" does.
  std::vector<Pid> resolve(std::span<const VmIdentity> vms, std::string_view where) const;

 private:
  struct Word {
    /// Empty for a plain pid.
    std::string name;
    /// None unless it is a number.
    Pid pid = Pid::none;
  };

  std::vector<Word> words_;
};

/// The monitor's last name, which stands in for that of a VM that has none.
std::string stand_in_name(const TaskHistory& history, Pid monitor);
/// The VMs that the records so far have shown, each with its name or else that one.
std::vector<VmIdentity> vms_with_stand_ins(const TaskHistory& history);

}  // namespace reperf
