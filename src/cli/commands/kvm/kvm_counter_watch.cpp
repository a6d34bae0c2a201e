#include "cli/commands/kvm/kvm_counter_watch.h"

#include <unistd.h>

#include <algorithm>

#include "base/clock_reading.h"
#include "base/local_time.h"
#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "capture/run/task_watch.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/keyboard.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/running/run_outcome.h"
#include "kernel/kvm/vm_counter_reader.h"
#include "kernel/kvm/vm_search.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/process_search.h"
#include "output/tables/vm_counter_tables.h"

namespace reperf {
namespace {

/// Prints each interval, keeps the file of metrics, and explains each gap once.
class CounterDisplay {
 public:
  explicit CounterDisplay(const SpanCommand& view)
      : view_(view),
        rows_(view.grouping() == SpanGrouping::thread ? CounterRows::of_vcpus
                                                      : CounterRows::of_vms),
        refreshes_(view.format() == SpanCommand::Format::text && ::isatty(STDOUT_FILENO) != 0) {}

  void export_metrics(const VmCounterInterval& interval) const {
    if (const auto& path = view_.metrics_path())
      write_public_file(*path, vm_counters_metrics(interval, rows_));
  }

  void show(const VmCounterInterval& interval) {
    export_metrics(interval);
    const u64 millis = unix_millis_now();
    const CounterGaps& gaps = rows_ == CounterRows::of_vms ? interval.vm_gaps : interval.vcpu_gaps;
    if (refreshes_) {
      const std::string note = gaps.empty() ? "" : '\n' + counter_gaps_note(gaps);
      return print_screen(text(interval, millis) + wrapped_for_screen(note));
    }
    switch (view_.format()) {
      case SpanCommand::Format::text: print(text(interval, millis) + '\n'); break;
      case SpanCommand::Format::json: print(vm_counters_json(interval, rows_, millis)); break;
      case SpanCommand::Format::csv:
        print(vm_counters_csv(interval, rows_, millis, !std::exchange(has_headings_, true)));
        break;
    }
    CounterGaps unexplained = gaps;
    std::erase_if(unexplained, [&](CounterGap gap) { return !explained_.insert(gap).second; });
    if (!unexplained.empty()) print_note(counter_gaps_note(unexplained));
  }

 private:
  [[nodiscard]] std::string text(const VmCounterInterval& interval, u64 millis) const {
    return formatted("# {}{}\n{}", time_of_day_text(millis), refreshes_ ? "  (q quits)" : "",
                     vm_counters_text(interval, rows_, refreshes_));
  }

  /// `print_screen` cuts long lines.
  static std::string wrapped_for_screen(std::string note) {
    constexpr size_t kWidth = 79;
    for (size_t start = 0; start + kWidth < note.size();) {
      size_t end = note.find('\n', start);
      if (end > start + kWidth) {
        end = note.rfind(' ', start + kWidth);
        note.replace(end, 1, "\n  ");
      }
      start = end + 1;
    }
    return note;
  }

  const SpanCommand& view_;
  CounterRows rows_;
  bool refreshes_;
  bool has_headings_ = false;
  CounterGaps explained_;
};

/// The processes of -p, which may also name one of their threads.
std::vector<Pid> named_monitors(const Target& target) {
  std::vector<Pid> monitors;
  for (const Pid pid : target.pids) {
    const auto status = read_task_status(main_thread(pid));
    if (!status && target.has_found_pids) continue;
    if (!status)
      throw Error(formatted("there is no process {}", raw(pid)), "Leave out -p to see all VMs.");
    monitors.push_back(status->pid);
  }
  return monitors;
}

VmCounterReader::Filter monitor_filter(const Target& target, Pid command) {
  if (target.names_tasks()) {
    return [monitors = named_monitors(target)](Pid pid) {
      return std::ranges::find(monitors, pid) != monitors.end();
    };
  }
  if (!target.is_command()) return [](Pid) { return true; };
  return [command](Pid pid) {
    while (raw(pid) > 0 && pid != command) pid = parent_of(pid);
    return pid == command;
  };
}

/// Refuses to show an empty table where the cause is that this user cannot see the VMs.
void check_first_reading(const Target& target, const std::vector<VmReading>& readings,
                         bool has_debugfs) {
  for (const Pid pid : named_monitors(target)) {
    if (std::ranges::any_of(readings, [&](const VmReading& each) { return each.vm.pid == pid; }))
      continue;
    if (is_out_of_reach(pid)) {
      throw Error(formatted("this user may not read the counters of process {}", raw(pid)),
                  "Run as root.");
    }
    if (!target.has_found_pids) print_note(formatted("Process {} has no vCPU yet.", raw(pid)));
  }
  if (!target.is_cpu_wide() || has_debugfs || !is_out_of_reach(Pid{1})) return;
  if (readings.empty())
    throw Error("this user has no VM, and may not read the counters of other users' VMs",
                "Run as root.");
  print_note("Only this user's VMs are shown. Run as root to see all.");
}

RunOutcome run_counter_watch(SpanCommand& view, QmpOptions& qmp, const Target& target) {
  CounterDisplay display(view);
  qmp.start(!target.command.empty());
  RunEnvironment environment({}, print_note);
  raise_descriptor_limit(0);
  Run run(target, environment);
  TaskWatch tasks(target);
  VmCounterReader reader(monitor_filter(target, run.command_pid()));
  auto read = [&, has_told = false]() mutable {
    std::vector<VmReading> readings = reader.read();
    if (const auto trouble = qmp.watch().complete(readings);
        trouble && !std::exchange(has_told, true))
      print_note(
          formatted("Some counts are missing, since {}. {}", trouble->what(), trouble->fix()));
    return readings;
  };
  const std::vector<VmReading> first = read();
  const std::optional<SpanTag> tag = view.filter().tag;
  VmCounterHistory history(first, time_on(CLOCK_MONOTONIC),
                           tag ? std::optional(VcpuId{static_cast<u32>(raw(*tag))}) : std::nullopt);
  check_first_reading(target, first, reader.has_debugfs());
  display.export_metrics({});
  const auto end_interval = [&] {
    const std::vector<VmReading> readings = read();
    display.show(history.advance(readings, time_on(CLOCK_MONOTONIC)));
  };

  // A command keeps the terminal's input to itself.
  const Keyboard keyboard(target.command.empty());
  const Milliseconds interval = view.interval().value_or(Milliseconds(1000));
  Clock::time_point next_tick = Clock::now() + interval;
  run.start([](bool, std::string_view) { return true; });
  while (true) {
    std::vector<pollfd> watched{{keyboard.fd(), POLLIN, 0}, {reader.end_fd(), POLLIN, 0}};
    std::optional deadline = next_tick;
    tasks.add_to(watched, deadline);
    if (!run.wait(watched, deadline) || tasks.all_ended() || keyboard.asks_to_quit() ||
        (watched[0].revents & (POLLHUP | POLLERR)) != 0)
      break;
    if (watched[1].revents != 0) reader.release_ended();
    if (Clock::now() < next_tick) continue;
    next_tick = std::max(next_tick + interval, Clock::now() + interval / 2);
    end_interval();
  }
  end_interval();
  return run.finish();
}

}  // namespace

int watch_vm_counters(SpanCommand& view, QmpOptions& qmp, const Target& target) {
  if (!has_kvm()) {
    throw Error("this kernel has no KVM", std::string(kFixForNoKvm));
  }
  try {
    const RunOutcome outcome = run_counter_watch(view, qmp, target);
    qmp.conclude();
    return conclude_watch(outcome, target);
  } catch (const Shortage& shortage) {
    throw Error(shortage.what(),
                "Each VM and each vCPU takes three descriptors. Raise the limit with 'sudo prlimit "
                "--nofile=65536 --pid $$', or choose VMs with --vm.");
  }
}

}  // namespace reperf
