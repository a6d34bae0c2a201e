#include "capture/guests/guest_collector.h"

#include <absl/container/flat_hash_map.h>
#include <cerrno>
#include <csignal>

#include "base/clock_reading.h"
#include "capture/sampling/sampler.h"
#include "kernel/kvm/kvm_debugfs.h"
#include "kernel/kvm/vm_search.h"

namespace reperf {
namespace {

/// The looks at a process may take this long, and then one part in `kLookShare` of the time.
constexpr std::chrono::milliseconds kFirstLooks{2};
constexpr int kLookShare = 5000;
constexpr int kDismissalGrowth = 3;
/// A monitor has made its VM by then.
constexpr std::chrono::seconds kYouth{3};
/// By then, the samples of a process that has ended have been written.
constexpr std::chrono::seconds kRememberedFor{10};

std::vector<bool> find_vcpu_tracepoints(const EventList& events) {
  std::vector<bool> found;
  for (const RecordedEvent& event : events) found.push_back(is_vcpu_tracepoint(event.name));
  return found;
}

bool process_exists(Pid pid) { return ::kill(raw(pid), 0) == 0 || errno != ESRCH; }

}  // namespace

GuestCollector::GuestCollector(const EventList& events, const CaptureOptions& options)
    : events_(events),
      proves_monitor_(find_vcpu_tracepoints(events)),
      is_about_guests_(options.sampling.guests || !options.guest_file_makers.empty() ||
                       std::ranges::count(proves_monitor_, true) > 0),
      files_(options.guest_file_makers, [this](Pid monitor) {
        std::string name = read_guest_name(monitor);
        const std::scoped_lock lock(mutex_);
        if (!name.empty()) touch(monitor).name = std::move(name);
        confirm(monitor);
      }) {}

GuestCollector::~GuestCollector() = default;

bool GuestCollector::kvm_is_loaded() {
  std::call_once(kvm_checked_, [this] { has_kvm_ = is_about_guests_ || has_kvm(); });
  return has_kvm_;
}

GuestCollector::Process& GuestCollector::touch(Pid pid) {
  Process& process = processes_[pid];
  process.last_seen = Steady::now();
  return process;
}

void GuestCollector::want_look(Pid pid) {
  const Process& process = touch(pid);
  if (process.is_monitor ? !process.knows_all_vcpus : process.dismissed_until <= process.last_seen)
    wanted_.insert(pid);
}

void GuestCollector::confirm(Pid pid) {
  if (std::exchange(touch(pid).is_monitor, true)) return;
  news_.insert(pid);
  files_.add_monitor(pid);
}

void GuestCollector::observe_arguments(Pid pid, std::string_view arguments) {
  std::string name = guest_name_in(arguments);
  const std::scoped_lock lock(mutex_);
  if (!name.empty() || processes_.contains(pid)) touch(pid).name = std::move(name);
}

void GuestCollector::observe_tasks(Bytes records) {
  bool is_urgent = false;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::fork) return;
    const TaskRecord task = decode_task(record);
    const bool is_thread = task.tid != main_thread(task.pid);
    if (raw(task.pid) <= 0 ||
        !(task.already_running ? is_about_guests_ && !is_thread : is_about_guests_ || is_thread))
      return;
    if (!kvm_is_loaded()) return;
    const std::scoped_lock lock(mutex_);
    Process& process = touch(task.pid);
    if (!is_thread && !task.already_running) {
      // The pid may have been a monitor's. A new process holds only its parent's descriptors yet.
      if (process.is_monitor && process.first_seen + kYouth < process.last_seen) {
        process = {};
        files_.forget(task.pid);
      }
      process.young_until = process.last_seen + kYouth;
      return;
    }
    process.knows_all_vcpus = false;
    is_urgent = wanted_.insert(task.pid).second || is_urgent;
  });
  if (is_urgent) post_looks();
}

void GuestCollector::observe_samples(Bytes records) {
  if (records.empty() || !kvm_is_loaded()) return;
  absl::flat_hash_map<Pid, bool> proven;
  std::pair<Pid, bool> last{Pid::none, false};
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type != RecordType::sample) return;
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr || record.body.size() < event->layout.head_size()) return;
    const std::pair seen{
        event->layout.pid_of(record),
        proves_monitor_[raw(event->index)] || is_guest_sample(record.mode(), event->attr)};
    if (std::exchange(last, seen) != seen && raw(seen.first) > 0) proven[seen.first] |= seen.second;
  });
  for (const auto& [pid, is_proven] : proven) {
    if (!is_proven && !process_exists(pid)) continue;
    const std::scoped_lock lock(mutex_);
    if (is_proven) confirm(pid);
    want_look(pid);
  }
}

void GuestCollector::post_looks() {
  if (looks_posted_.exchange(true)) return;
  looking_.post([this] {
    looks_posted_ = false;
    look_at_wanted(false);
  });
}

void GuestCollector::look_at_wanted(bool is_last_turn) {
  std::vector<std::pair<Pid, bool>> due;
  {
    const std::scoped_lock lock(mutex_);
    const Steady::time_point now = Steady::now();
    std::erase_if(wanted_, [&](Pid pid) {
      const Process& process = processes_[pid];
      if (process.spent > kFirstLooks + (now - process.first_seen) / kLookShare &&
          !(is_last_turn && is_about_guests_))
        return false;
      due.emplace_back(pid, process.is_monitor);
      return true;
    });
  }
  for (const auto& [pid, is_monitor] : due) {
    try {
      look_at(pid, is_monitor);
    } catch (const Error&) {
      // A lack of descriptors costs only this look.
    }
  }
}

std::vector<VcpuThread> GuestCollector::vcpu_threads_in_debugfs(Pid monitor) {
  if (!debugfs_) debugfs_ = std::make_unique<KvmDebugfs>();
  const std::vector<Task> threads = list_threads(monitor);
  const auto is_own = [&](Tid tid) {
    return std::ranges::binary_search(threads, tid, {}, &Task::tid);
  };
  std::vector<VcpuThread> found;
  for (const VmFolderName& name : debugfs_->list()) {
    const auto folder = is_own(name.creator()) ? debugfs_->open(name) : std::nullopt;
    for (const VcpuThread& thread : folder ? folder->vcpus() : std::vector<VcpuThread>()) {
      if (is_own(thread.tid)) found.push_back(thread);
    }
  }
  return found;
}

void GuestCollector::look_at(Pid pid, bool is_monitor) {
  // On a busy machine, the time on the wall would charge a look for other threads' work.
  const Timestamp start = time_on(CLOCK_THREAD_CPUTIME_ID);
  is_monitor = is_monitor || holds_vm(pid);
  const std::string name = is_monitor ? read_guest_name(pid) : "";
  const auto descriptors = is_monitor ? vcpu_descriptors(pid) : std::map<int, VcpuId>();
  std::vector<VcpuThread> threads;
  if (!descriptors.empty()) threads = vcpu_threads_in_debugfs(pid);
  if (threads.empty()) threads = find_vcpu_threads(pid, descriptors);

  const std::scoped_lock lock(mutex_);
  Process& process = processes_[pid];
  process.spent += std::chrono::nanoseconds(time_on(CLOCK_THREAD_CPUTIME_ID) - start);
  // The longer a process has run without a VM, the less likely it is to make one.
  process.dismissed_until = Steady::now() + kDismissalGrowth * (Steady::now() - process.first_seen);
  if (!is_monitor) return;
  confirm(pid);
  if (!name.empty() && std::exchange(process.name, name) != name) news_.insert(pid);
  for (const VcpuThread& thread : threads) {
    if (process.vcpus.insert_or_assign(thread.tid, thread.vcpu).second) news_.insert(pid);
  }
  if (descriptors.size() > process.vcpu_count) {
    process.vcpu_count = static_cast<u32>(descriptors.size());
    news_.insert(pid);
  }
  process.knows_all_vcpus = !descriptors.empty() && process.vcpus.size() >= descriptors.size();
}

void GuestCollector::forget_old() {
  const Steady::time_point now = Steady::now();
  if (now < next_forgetting_) return;
  next_forgetting_ = now + kRememberedFor;
  std::erase_if(processes_, [&](const auto& entry) {
    const auto& [pid, process] = entry;
    if (now < process.last_seen + kRememberedFor || news_.contains(pid) || process_exists(pid))
      return false;
    wanted_.erase(pid);
    if (process.is_monitor) files_.forget(pid);
    return true;
  });
}

bool GuestCollector::wants_round() const {
  const std::scoped_lock lock(mutex_);
  return !news_.empty() || files_.has_news();
}

std::vector<GuestNote> GuestCollector::take_news(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const Steady::time_point now = Steady::now();
  if (is_about_guests_ && now >= next_look_at_young_) {
    next_look_at_young_ = now + kYouth / 10;
    for (const auto& [pid, process] : processes_) {
      if (now < process.young_until && !process.knows_all_vcpus) wanted_.insert(pid);
    }
  }
  const bool wants_looks = !wanted_.empty();
  lock.unlock();
  if (wants_looks) post_looks();
  looking_.wait_for(patience);

  lock.lock();
  std::vector<GuestNote> notes;
  for (const Pid pid : std::exchange(news_, {})) {
    const Process& process = processes_[pid];
    GuestNote& note =
        notes.emplace_back(GuestNote{.vm = {pid, process.name}, .vcpu_count = process.vcpu_count});
    for (const auto& [tid, vcpu] : process.vcpus) note.vcpus.push_back({tid, vcpu});
  }
  forget_old();
  return notes;
}

void GuestCollector::start_file() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [pid, process] : processes_) {
    if (process.is_monitor) news_.insert(pid);
  }
  files_.start_file();
}

std::vector<std::string> GuestCollector::finish() {
  looking_.wait();
  if (is_about_guests_) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [pid, process] : processes_) {
      if (!process.knows_all_vcpus && (process.is_monitor || Steady::now() < process.young_until))
        wanted_.insert(pid);
    }
  }
  look_at_wanted(true);
  return files_.finish();
}

}  // namespace reperf
