#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>
#include <string>
#include <vector>

#include "base/strings/cpu_list.h"
#include "history/guests/vm_choice.h"
#include "history/resolver.h"

namespace reperf {

/// The times from `first` to `last`, both included.
struct TimeRange {
  Timestamp first{};
  Timestamp last{~u64{0}};

  bool operator==(const TimeRange&) const = default;
};

struct TimeSpan {
  Timestamp start{};
  u64 nanos = 0;
};

/// An empty list allows every id.
template <class T>
bool allows(const std::vector<T>& wanted, T value) {
  return wanted.empty() || std::find(wanted.begin(), wanted.end(), value) != wanted.end();
}

using NameSet = std::set<std::string, std::less<>>;

/// Which samples the user wants. An empty list allows everything.
struct SampleFilter {
  CpuList cpus;
  std::vector<TimeRange> times;
  /// A processor socket, and its CPUs. Unlike `cpus`, it leaves the totals as they are.
  std::optional<i32> socket;
  CpuList socket_cpus;
  std::vector<Pid> pids;
  /// In place of `pids`, if any of them was given by name.
  VmChoice vms;
  std::vector<Tid> tids;
  NameSet comms;
  NameSet binaries;
  NameSet symbols;
  bool host = true;
  bool guests = false;
  /// Only the time that the end had to wait for. `build_profile` heeds it, and a SampleReader does
  /// not.
  bool critical_path = false;
  /// Code without a name counts towards nothing, not even totals. The same goes for this.
  bool only_named = false;

  [[nodiscard]] bool shows(CpuMode mode) const { return is_guest(mode) ? guests : host; }

  /// Samples outside the wanted times and CPUs count towards nothing, not even totals.
  [[nodiscard]] bool covers(const Stamp& stamp) const {
    if (!cpus.empty() && !contains(cpus, stamp.cpu)) return false;
    return times.empty() || std::any_of(times.begin(), times.end(), [&](const TimeRange& range) {
             return range.first <= stamp.time && stamp.time <= range.last;
           });
  }

  /// What lies in the wanted times: from its first such moment, for as long as they are together.
  [[nodiscard]] TimeSpan clip(TimeSpan span) const;
  [[nodiscard]] bool selects_tasks() const {
    return !pids.empty() || !vms.empty() || !tids.empty() || !comms.empty();
  }
  [[nodiscard]] bool selects_places() const { return !binaries.empty() || !symbols.empty(); }
  /// Whether it asks more of a sample than `covers` and `shows` do.
  [[nodiscard]] bool selects_samples() const {
    return socket || selects_tasks() || selects_places();
  }
  [[nodiscard]] bool accepts(const Binary& binary) const;
  /// `name` is empty for an address that has none.
  [[nodiscard]] bool accepts_function(std::string_view name) const {
    return symbols.empty() || symbols.contains(name);
  }

  /// Throws if the recording lacks a field that the filter needs.
  void check_against(const Recording& recording) const;
};

class Session;

/// The chosen VMs of a session that has been read. Throws if one of them is not there.
std::vector<Pid> find_recorded_vms(const VmChoice& choice, const Session& session);

/// Applies a filter's names, comparing each only once. Each worker has its own.
class FilterMatcher {
 public:
  FilterMatcher(const SampleFilter& filter, const TaskHistory& history)
      : filter_(filter), history_(history) {}

  /// Call it when the history may have learnt of more VMs.
  void forget_vms() { by_process_.clear(); }

  bool accepts(const TaskView& task) { return !filter_.selects_tasks() || matches(task); }
  bool accepts(const Binary& binary, SymbolIndex symbol) {
    return !filter_.selects_places() || matches(binary, symbol);
  }

 private:
  enum class Verdict : u8 { open, accepted, rejected };

  /// The stored verdict at `index`, reached by `decide` on first use.
  template <class Decide>
  static bool remember(std::vector<Verdict>& verdicts, size_t index, Decide decide);

  bool matches_vm(Pid pid);
  bool matches(const TaskView& task);
  bool matches(const Binary& binary, SymbolIndex symbol);

  const SampleFilter& filter_;
  const TaskHistory& history_;
  absl::flat_hash_map<Pid, bool> by_process_;
  std::vector<Verdict> by_comm_;
  std::vector<Verdict> by_binary_;
  std::vector<std::vector<Verdict>> by_symbol_;
};

/// Parses perf's --time syntax: "START,STOP" in seconds, "10%/2" or "0%-10%", or several of a kind.
/// Percentages are of the time from the recording's first sample to its last.
std::vector<TimeRange> parse_time_ranges(std::string_view text, const Features& features);

}  // namespace reperf
