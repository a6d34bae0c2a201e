#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/records/guests/guest_identity.h"

namespace reperf {

class Attachments;
struct FilePiece;
struct GuestNote;
struct Recording;

/// The VMs of a recording, by the pids of their monitors. A finished file's names and kept files
/// are there from the start; all else comes as the notes are skimmed. Any thread may use it, and
/// each call takes a lock, so keep the answers out of loops over samples.
class GuestTable {
 public:
  explicit GuestTable(const Recording& recording);

  void add(const GuestNote& note);
  /// For a thread that the records show to run a vCPU, as a guest's sample does.
  void add_vcpu_thread(Pid monitor, Tid thread);
  /// False if the piece is not of a guest's file.
  bool add_piece(const FilePiece& piece);
  void forget(Pid monitor);

  [[nodiscard]] bool is_vm(Pid pid) const;
  /// As the monitor was given it, so not yet `printable`. Empty if it is unknown.
  [[nodiscard]] std::string name_of(Pid monitor) const;
  [[nodiscard]] std::vector<Pid> pids_named(std::string_view name) const;
  /// In the order of their pids.
  [[nodiscard]] std::vector<VmIdentity> all() const;
  /// Only what the kernel told the recorder, and not what a thread's name suggests.
  [[nodiscard]] std::optional<VcpuId> vcpu_of(Tid thread) const;
  /// The threads that are known to have run its vCPUs, with or without a number, in order.
  [[nodiscard]] std::vector<Tid> vcpu_threads(Pid monitor) const;
  /// Whether it is known to have more vCPUs than that.
  [[nodiscard]] bool lacks_vcpu_threads(Pid monitor) const;
  /// The latest whole file of that kind, such as "kallsyms" or "devices". Null if there is none.
  [[nodiscard]] std::shared_ptr<const std::string> kept_file(Pid monitor,
                                                             std::string_view kind) const;

 private:
  struct KeptFile {
    u32 edition = 0;
    /// One of these two has it.
    std::string attachment;
    std::shared_ptr<const std::string> contents;
    /// The pieces so far of a later edition.
    u32 next_edition = 0;
    std::string next;
  };
  struct Vm {
    std::string name;
    u32 vcpu_count = 0;
    std::set<Tid> vcpu_threads;
    std::map<std::string, KeptFile, std::less<>> files;
  };

  std::shared_ptr<const Attachments> attachments_;
  mutable std::mutex mutex_;
  std::map<Pid, Vm> vms_;
  std::map<Tid, std::pair<Pid, VcpuId>> vcpus_;
};

}  // namespace reperf
