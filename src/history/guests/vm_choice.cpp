#include "history/guests/vm_choice.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "history/task_history.h"

namespace reperf {
namespace {

constexpr size_t kMostVmsListed = 20;

std::vector<std::string> split_at_single_commas(std::string_view list) {
  std::vector<std::string> words(1);
  for (; !list.empty(); list.remove_prefix(1)) {
    if (list.starts_with(",,")) {
      list.remove_prefix(1);
    } else if (list[0] == ',') {
      words.emplace_back();
      continue;
    }
    words.back() += list[0];
  }
  return words;
}

/// As the user would have to write it.
std::string spelled_for_list(std::string_view name) {
  std::string spelled;
  for (const char letter : printable(name)) spelled.append(letter == ',' ? 2 : 1, letter);
  return spelled;
}

Error no_such_vm(const std::string& word, std::span<const VmIdentity> vms, std::string_view where) {
  std::vector<std::string> names;
  std::vector<std::string> listed;
  for (const VmIdentity& vm : vms) {
    if (!vm.name.empty()) names.push_back(spelled_for_list(vm.name));
    if (listed.size() == kMostVmsListed) continue;
    listed.push_back(vm.name.empty() ? formatted("{} (no name)", raw(vm.pid))
                                     : formatted("{} (pid {})", names.back(), raw(vm.pid)));
  }
  if (vms.size() > listed.size())
    listed.push_back(formatted("{} more", vms.size() - listed.size()));
  return Error(formatted("there is no VM '{}' {}", printable(word), where),
               vms.empty()
                   ? "No VM was found at all. For other processes, give --pid their ids."
                   : formatted("{}The VMs are: {}.", suggest(word, names), join(listed, ", ")));
}

}  // namespace

void VmChoice::add(std::string_view list, Numbers numbers) {
  for (std::string& text : split_at_single_commas(list)) {
    if (text.empty())
      throw Error("a VM's name is empty", "Write names or pids with commas between, as in web,db.");
    const auto number = parse_integer<i32>(text);
    const Pid pid = number && *number >= 0 ? Pid{*number} : Pid::none;
    words_.push_back({pid != Pid::none && numbers == Numbers::pids ? "" : std::move(text), pid});
  }
}

std::vector<Pid> VmChoice::plain_pids() const {
  std::vector<Pid> pids;
  for (const Word& word : words_) {
    if (word.name.empty()) pids.push_back(word.pid);
  }
  return pids;
}

bool VmChoice::has_names() const {
  return std::ranges::any_of(words_, [](const Word& word) { return !word.name.empty(); });
}

bool VmChoice::matches(Pid pid, const GuestTable& table, std::string_view comm) const {
  if (empty()) return true;
  const std::string recorded = table.name_of(pid);
  const std::string_view name = recorded.empty() ? comm : recorded;
  return std::ranges::any_of(words_, [&](const Word& word) {
    if (!word.name.empty() && word.name == name) return true;
    return pid != Pid::none && word.pid == pid && table.pids_named(word.name).empty();
  });
}

std::vector<Pid> VmChoice::resolve(std::span<const VmIdentity> vms, std::string_view where) const {
  std::set<Pid> pids;
  for (const Word& word : words_) {
    bool is_a_name = false;
    for (const VmIdentity& vm : vms) {
      if (word.name.empty() || vm.name != word.name) continue;
      is_a_name = true;
      pids.insert(vm.pid);
    }
    if (is_a_name) continue;
    if (!word.name.empty() && std::ranges::find(vms, word.pid, &VmIdentity::pid) == vms.end())
      throw no_such_vm(word.name, vms, where);
    pids.insert(word.pid);
  }
  return {pids.begin(), pids.end()};
}

std::string stand_in_name(const TaskHistory& history, Pid monitor) {
  const Tid main = main_thread(monitor);
  return history.label(history.view(monitor, main, kEndOfTime).comm, main);
}

std::vector<VmIdentity> vms_with_stand_ins(const TaskHistory& history) {
  std::vector<VmIdentity> vms = history.binaries().guest_table().all();
  for (VmIdentity& vm : vms) {
    if (vm.name.empty()) vm.name = stand_in_name(history, vm.pid);
  }
  return vms;
}

}  // namespace reperf
