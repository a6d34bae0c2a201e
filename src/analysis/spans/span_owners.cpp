#include "analysis/spans/span_owners.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

void SpanOwners::forget_ended(const std::function<bool(Tid)>& is_alive) {
  std::erase_if(threads_, [&](const auto& process) {
    return std::ranges::none_of(process.second, is_alive);
  });
}

std::string SpanOwners::name_of(Pid pid, Timestamp time) const {
  if (const std::string guest = session_->guests().name_of(pid); !guest.empty())
    return printable(guest);
  const TaskHistory& history = session_->history();
  return std::string(
      history.name(history.view(pid, main_thread(pid), {time, kEndOfTime.position}).comm));
}

SpanOwner SpanOwners::numbered(SpanOwner owner) const {
  const auto process = threads_.find(owner.pid);
  if (owner.tag != SpanTag::none || process == threads_.end()) return owner;
  const std::set<Tid>& tids = process->second;
  const auto known = session_->guests().vcpu_of(owner.tid);
  owner.tag_guessed = !known;
  owner.tag = SpanTag{static_cast<i32>(
      known ? raw(*known) : std::distance(tids.begin(), tids.lower_bound(owner.tid)))};
  return owner;
}

HolderShare SpanOwners::describe(const CpuHolder& holder) const {
  // Threads of another pid namespace have the id 0.
  const Tid tid = raw(holder.tid) > 0 ? holder.tid : Tid::none;
  Pid pid = raw(holder.pid) > 0 ? holder.pid : Pid::none;
  if (pid == Pid::none && tid != Tid::none) pid = session_->history().process_of(tid);
  const std::string_view comm = comm_text(holder.comm);
  std::string guest = printable(session_->guests().name_of(pid));
  if (guest.empty() && session_->guests().is_vm(pid)) guest = formatted("VM {}", raw(pid));
  return {comm.empty() ? "(others)" : printable(comm), std::move(guest), pid, tid, holder.nanos};
}

}  // namespace reperf
