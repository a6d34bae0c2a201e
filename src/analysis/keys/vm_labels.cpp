#include "analysis/keys/vm_labels.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/guests/vcpu_names.h"
#include "history/guests/vm_choice.h"
#include "history/task_history.h"

namespace reperf {
namespace {

/// As numbers of vCPUs, these come after all real ones.
constexpr i64 kMonitorThread = i64{1} << 32;
constexpr i64 kHostThread = kMonitorThread + 1;
constexpr const char* kHostLabel = "[host]";

}  // namespace

Label vm_label(const TaskHistory& history, Pid pid) {
  const GuestTable& guests = history.binaries().guest_table();
  if (!guests.is_vm(pid)) return {raw(Pid::none), kHostLabel};
  const std::string name = guests.name_of(pid);
  if (guests.pids_named(name).size() == 1) return {raw(pid), printable(name)};
  return {
      raw(pid),
      formatted("{} ({})", name.empty() ? stand_in_name(history, pid) : printable(name), raw(pid))};
}

std::string bare_vm_name(const KeyValue& value) {
  std::string_view name = value.text;
  strip_end(name, formatted(" ({})", value.number));
  return std::string(name);
}

Label vcpu_label(const TaskHistory& history, Pid pid, Tid tid) {
  const GuestTable& guests = history.binaries().guest_table();
  if (!guests.is_vm(pid)) return {kHostThread, kHostLabel};
  const auto certain = [](u32 number) { return Label{number, std::to_string(number)}; };
  // Names come first, since all of a VM's threads have them or none does. QEMU counts them without
  // the gaps that KVM's numbers can have.
  if (const auto named = vcpu_in_thread_name(history.name(history.view(pid, tid, kEndOfTime).comm)))
    return certain(raw(*named));
  if (const auto recorded = guests.vcpu_of(tid)) return certain(raw(*recorded));
  const std::vector<Tid> threads = guests.vcpu_threads(pid);
  const auto found = std::ranges::find(threads, tid);
  if (found == threads.end())
    return {kMonitorThread, guests.lacks_vcpu_threads(pid) ? "[unknown]" : "[monitor]"};
  return {found - threads.begin(), formatted("~{}", found - threads.begin())};
}

}  // namespace reperf
