#include "history/guests/guest_table.h"

#include "format/files/name_notes.h"
#include "format/files/recording.h"

namespace reperf {

GuestTable::GuestTable(const Recording& recording) : attachments_(recording.attachments) {
  for (const auto& [pid, name] : recording.features.guest_names)
    vms_[pid].name = name.substr(0, kLongestVmName);
  for (const std::string& name :
       attachments_ ? attachments_->names() : std::vector<std::string>()) {
    const auto parsed = GuestFileName::parse(name);
    if (!parsed) continue;
    KeptFile& file = vms_[parsed->monitor].files[parsed->kind];
    if (parsed->edition > file.edition) file = {.edition = parsed->edition, .attachment = name};
  }
}

void GuestTable::add(const GuestNote& note) {
  const std::scoped_lock lock(mutex_);
  Vm& vm = vms_[note.vm.pid];
  if (!note.vm.name.empty()) vm.name = note.vm.name;
  vm.vcpu_count = std::max(vm.vcpu_count, note.vcpu_count);
  for (const VcpuThread& thread : note.vcpus) {
    vcpus_[thread.tid] = {note.vm.pid, thread.vcpu};
    vm.vcpu_threads.insert(thread.tid);
  }
}

void GuestTable::add_vcpu_thread(Pid monitor, Tid thread) {
  // The kernel gives 0 for a task outside the recorder's pid namespace.
  if (raw(monitor) <= 0) return;
  const std::scoped_lock lock(mutex_);
  vms_[monitor].vcpu_threads.insert(thread);
}

bool GuestTable::add_piece(const FilePiece& piece) {
  const auto name = GuestFileName::parse(piece.name);
  if (!name) return false;
  const std::scoped_lock lock(mutex_);
  KeptFile& file = vms_[name->monitor].files[name->kind];
  if (name->edition <= file.edition) return true;
  if (std::exchange(file.next_edition, name->edition) != name->edition) file.next.clear();
  file.next.append(as_text(piece.bytes));
  if (piece.ends_whole) {
    file = {.edition = name->edition,
            .contents = std::make_shared<const std::string>(std::move(file.next))};
  }
  return true;
}

void GuestTable::forget(Pid monitor) {
  const std::scoped_lock lock(mutex_);
  if (vms_.erase(monitor) > 0)
    std::erase_if(vcpus_, [&](const auto& entry) { return entry.second.first == monitor; });
}

bool GuestTable::is_vm(Pid pid) const {
  const std::scoped_lock lock(mutex_);
  return vms_.contains(pid);
}

std::string GuestTable::name_of(Pid monitor) const {
  const std::scoped_lock lock(mutex_);
  const auto found = vms_.find(monitor);
  return found != vms_.end() ? found->second.name : "";
}

std::vector<Pid> GuestTable::pids_named(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Pid> pids;
  for (const auto& [pid, vm] : vms_) {
    if (!name.empty() && vm.name == name) pids.push_back(pid);
  }
  return pids;
}

std::vector<VmIdentity> GuestTable::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<VmIdentity> vms;
  vms.reserve(vms_.size());
  for (const auto& [pid, vm] : vms_) vms.push_back({pid, vm.name});
  return vms;
}

std::optional<VcpuId> GuestTable::vcpu_of(Tid thread) const {
  const std::scoped_lock lock(mutex_);
  const auto found = vcpus_.find(thread);
  return found != vcpus_.end() ? std::optional(found->second.second) : std::nullopt;
}

std::vector<Tid> GuestTable::vcpu_threads(Pid monitor) const {
  const std::scoped_lock lock(mutex_);
  const auto vm = vms_.find(monitor);
  if (vm == vms_.end()) return {};
  return {vm->second.vcpu_threads.begin(), vm->second.vcpu_threads.end()};
}

bool GuestTable::lacks_vcpu_threads(Pid monitor) const {
  const std::scoped_lock lock(mutex_);
  const auto vm = vms_.find(monitor);
  return vm != vms_.end() && vm->second.vcpu_threads.size() < vm->second.vcpu_count;
}

std::shared_ptr<const std::string> GuestTable::kept_file(Pid monitor, std::string_view kind) const {
  const std::scoped_lock lock(mutex_);
  const auto vm = vms_.find(monitor);
  if (vm == vms_.end()) return nullptr;
  const auto file = vm->second.files.find(kind);
  if (file == vm->second.files.end()) return nullptr;
  if (file->second.attachment.empty()) return file->second.contents;
  const UniqueFd copy = attachments_->open(file->second.attachment);
  return copy ? std::make_shared<const std::string>(read_whole(copy.get())) : nullptr;
}

}  // namespace reperf
