#pragma once

#include <cassert>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/files/file.h"
#include "format/event_spec.h"
#include "kernel/machine/procfs.h"

namespace reperf {

struct OpenRequest {
  const EventAttr& attr;
  /// A thread id, -1 for all threads, or a cgroup's descriptor.
  i32 target;
  Cpu cpu;
  int group_fd;
  bool cgroup;
};

/// perf_event_open: gives a descriptor, or an errno negated. Tests substitute faults here.
/// Several threads call it at once.
using EventOpener = std::function<int(const OpenRequest&)>;
int open_kernel_event(const OpenRequest& request);
/// The same for the calling thread, to learn what the kernel accepts.
inline int open_on_own_thread(const EventAttr& attr, int group_fd = -1) {
  return open_kernel_event({attr, 0, Cpu::any, group_fd, false});
}

/// An event that counts nothing, and that any user may open.
EventSpec user_dummy_event();

/// For `EventGrid::set_enabled`.
inline bool every_event(const EventSpec& /*event*/) { return true; }

/// One event on one CPU for one thread.
struct Cell {
  size_t thread;
  size_t cpu;
  size_t event;
};

struct OpenFailure {
  size_t position;
  int error;
};

/// The descriptors of events x CPUs x threads. Cells have consecutive positions, with threads
/// outermost and events innermost, so a group is opened in one go: a thread that forks between a
/// leader and its member can make the member fail. Different threads may work on different cells.
class EventGrid {
 public:
  /// `cpus` is {Cpu::any} to follow threads everywhere; `threads` is one unset task to count all.
  /// Large grids are worked on by `jobs` threads.
  EventGrid(EventSpecs events, CpuList cpus, const std::vector<Task>& threads, unsigned jobs);
  EventGrid(EventGrid&&) = default;
  ~EventGrid();

  [[nodiscard]] const EventSpecs& events() const { return events_; }
  [[nodiscard]] const CpuList& cpus() const { return cpus_; }
  [[nodiscard]] const std::vector<Task>& threads() const { return threads_; }
  [[nodiscard]] size_t size() const { return fds_.size(); }
  [[nodiscard]] size_t cells_per_thread() const { return cpus_.size() * events_.size(); }

  [[nodiscard]] size_t position(Cell cell) const {
    return (cell.thread * cpus_.size() + cell.cpu) * events_.size() + cell.event;
  }
  [[nodiscard]] Cell cell(size_t position) const {
    assert(position < size());
    return {position / cells_per_thread(), position / events_.size() % cpus_.size(),
            position % events_.size()};
  }
  /// -1 if the cell is not open.
  [[nodiscard]] int fd(size_t position) const { return fds_[position].get(); }
  /// By position, the ids of the cells that are open.
  [[nodiscard]] std::vector<EventId> read_ids() const;

  /// Whether a cell should be open: its event, CPU and thread were not dropped, and its PMU serves
  /// that CPU.
  [[nodiscard]] bool wanted(Cell cell) const;
  [[nodiscard]] bool is_dropped(size_t event) const { return dropped_events_[event]; }
  [[nodiscard]] size_t live_threads() const { return live_threads_; }
  [[nodiscard]] bool has_lost_thread(size_t thread) const { return dropped_threads_[thread]; }
  /// The event whose descriptor leads this one's group: the first member that was not dropped.
  [[nodiscard]] size_t leader_of(size_t event) const;

  /// How to open an attribute for the thread and CPU of a cell.
  [[nodiscard]] OpenRequest request_for(Cell cell, const EventAttr& attr, int group_fd) const;

  /// Opens the wanted cells from `first` up to `end` that are not open yet, with no fallback. It
  /// stops at the first failure, and can be called again to resume.
  std::optional<OpenFailure> open_range(size_t first, size_t end, const EventOpener& opener);

  /// Splits the cells into ranges, and calls `work(first, end)` for each, in parallel if the grid
  /// is large. Ranges of CPU-wide events run on their own CPU, which saves the kernel an
  /// inter-processor interrupt for each call.
  void for_each_range(const std::function<void(size_t first, size_t end)>& work) const;

  /// From now on, `for_each_range` leaves its threads on the CPUs where they are.
  void stay_on_cpus() { moves_to_cpus_ = false; }

  /// These close the cells that they affect.
  void replace_event(size_t event, EventSpec changed);
  void ungroup(size_t event);
  void drop_event(size_t event);
  void drop_thread(size_t thread);
  void drop_cpu(size_t cpu);
  void close_group(Cell cell);

  void add_threads(const std::vector<Task>& more);

  /// Enables or disables the groups whose leaders `selected` accepts.
  void set_enabled(bool enabled, const std::function<bool(const EventSpec&)>& selected) const;

 private:
  void close_group_everywhere(size_t event);

  EventSpecs events_;
  CpuList cpus_;
  std::vector<Task> threads_;
  unsigned jobs_;
  bool moves_to_cpus_ = true;
  std::vector<bool> dropped_events_;
  std::vector<bool> dropped_cpus_;
  std::vector<bool> dropped_threads_;
  size_t live_threads_ = 0;
  std::map<std::string, UniqueFd> cgroups_;
  std::vector<UniqueFd> fds_;
};

}  // namespace reperf
