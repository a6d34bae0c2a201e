#pragma once

#include <atomic>
#include <set>

#include "capture/guests/guest_file_keeper.h"
#include "capture/names/awaited_queue.h"
#include "format/files/name_notes.h"
#include "format/records/events/event_list.h"

namespace reperf {

struct CaptureOptions;
class KvmDebugfs;

/// Finds out which of the observed processes run VMs, and makes notes of their names, their vCPUs'
/// threads and the files that are to be kept for them.
///
/// No record tells of a new VM, and a look at every process's descriptors would be felt. So a
/// process is looked at only when it starts a thread, as monitors do for their vCPUs, or when it
/// has samples; and each process gets a small share of time for that. If the capture is about
/// guests, those that exist at the start and those that are young are looked at too.
///
/// A VM can end before any look. Then a sample that only a vCPU can cause proves what it was, and
/// its name comes from the arguments that were read at its exec.
///
/// Any thread may use it. The looks are made on a thread of its own.
class GuestCollector {
 public:
  /// The events must outlive it.
  GuestCollector(const EventList& events, const CaptureOptions& options);
  ~GuestCollector();

  [[nodiscard]] bool is_about_guests() const { return is_about_guests_; }

  /// Takes a program's NUL-separated arguments.
  void observe_arguments(Pid pid, std::string_view arguments);
  /// Takes the records of tasks, among any others, as soon as they are drained.
  void observe_tasks(Bytes records);
  /// Takes all records, before the call of `take_news` that precedes their writing.
  void observe_samples(Bytes records);

  /// Whether `take_news` has something to do even if no record comes.
  [[nodiscard]] bool wants_round() const;
  /// Waits for the looks that are due, and returns the VMs of which more is known than before.
  std::vector<GuestNote> take_news(std::chrono::milliseconds patience);
  void take_files(const GuestFileKeeper::TakeFile& take) { files_.take_news(take); }
  /// Makes news again of all that is known of the VMs that still run, or have just ended.
  void start_file();

  /// For after the last records, and before the last `take_news`. Returns notes for the user.
  std::vector<std::string> finish();

 private:
  using Steady = std::chrono::steady_clock;

  struct Process {
    Steady::time_point first_seen = Steady::now();
    Steady::time_point last_seen = first_seen;
    /// The CPU time that looks at it have taken.
    Steady::duration spent{};
    /// Until then it is looked at in each round.
    Steady::time_point young_until;
    /// Until then its samples are no reason to look again.
    Steady::time_point dismissed_until;
    std::string name;
    bool is_monitor = false;
    bool knows_all_vcpus = false;
    u32 vcpu_count = 0;
    std::map<Tid, VcpuId> vcpus;
  };

  /// These four are called with the lock held.
  Process& touch(Pid pid);
  void want_look(Pid pid);
  void confirm(Pid pid);
  void forget_old();

  [[nodiscard]] bool kvm_is_loaded();
  void post_looks();
  void look_at_wanted(bool is_last_turn);
  void look_at(Pid pid, bool is_monitor);
  std::vector<VcpuThread> vcpu_threads_in_debugfs(Pid monitor);

  const EventList& events_;
  /// By event, whether only a vCPU's thread can have it.
  std::vector<bool> proves_monitor_;
  bool is_about_guests_;
  std::once_flag kvm_checked_;
  bool has_kvm_ = false;
  /// Opened at the first look at a monitor, since that may take a mount. Looks never overlap.
  std::unique_ptr<KvmDebugfs> debugfs_;

  mutable std::mutex mutex_;
  std::map<Pid, Process> processes_;
  std::set<Pid> wanted_;
  std::set<Pid> news_;
  Steady::time_point next_look_at_young_;
  Steady::time_point next_forgetting_;
  std::atomic<bool> looks_posted_ = false;
  GuestFileKeeper files_;
  AwaitedQueue looking_;
};

}  // namespace reperf
