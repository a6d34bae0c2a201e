#include "kernel/opening/grid_opening.h"

#include <sys/ioctl.h>

#include <cerrno>
#include <mutex>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/pmu.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/topology.h"
#include "kernel/opening/open_errors.h"
#include "kernel/opening/watchdog.h"

// Opening thousands of descriptors pays off in parallel, but a fallback changes an event in every
// cell. So the two take turns: `settle` finds settings that work in one cell for each event, and
// `fan_out` opens the rest in parallel with no fallback. Its failures are remedied on the calling
// thread, and both steps repeat until none is left. Workers never see the grid change.

namespace reperf {
namespace {

void set_filter(const EventGrid& grid, size_t at) {
  const EventSpec& event = grid.events()[grid.cell(at).event];
  if (event.filter.empty() || grid.fd(at) < 0 ||
      ::ioctl(grid.fd(at), PERF_EVENT_IOC_SET_FILTER, event.filter.c_str()) == 0)
    return;
  throw system_error(
      formatted("the kernel rejects the filter '{}' on {}", printable(event.filter), event.name),
      errno,
      "A filter compares the fields in the tracepoint's format file, as in 'fd == 1 && count > "
      "8'.");
}

class GridOpening {
 public:
  GridOpening(EventGrid& grid, const OpenOptions& options)
      : grid_(grid),
        options_(options),
        kernel_(options.kernel ? *options.kernel : running_kernel_version()) {}

  DroppedEvents run() {
    std::vector<size_t> to_open;
    for (size_t at = 0; at < grid_.size(); ++at) {
      if (grid_.fd(at) < 0 && grid_.wanted(grid_.cell(at))) to_open.push_back(at);
    }
    reserve_descriptors(to_open.size());
    do {
      settle();
    } while (break_up_starved_groups() || !fan_out());
    if (grid_.live_threads() == 0)
      throw Error("the target ended before its events were opened",
                  "Check that it is still running.");
    for (const size_t at : to_open) set_filter(grid_, at);
    for (const std::string& warning : warnings_) {
      if (options_.warn) options_.warn(warning);
    }
    return std::move(dropped_);
  }

 private:
  /// Opens each event in one cell, so that workers start with attributes that are known to work.
  void settle() {
    for (size_t event = 0; event < grid_.events().size();) {
      const auto at = first_wanted(event);
      const auto failure =
          at ? grid_.open_range(*at - event + group_of(grid_.events(), event).leader, *at + 1,
                                options_.opener)
             : std::nullopt;
      if (failure) {
        remedy(*failure);
        event = group_of(grid_.events(), event).leader;
      } else {
        ++event;
      }
    }
  }

  /// True if there were any that are weak.
  bool break_up_starved_groups() {
    const EventSpecs& events = grid_.events();
    if (std::ranges::none_of(events, &EventSpec::weak_group)) return false;
    bool found = false;
    for (const size_t leader : groups_starved_by_watchdog(grid_, options_.opener)) {
      if (!events[group_of(events, leader).end - 1].weak_group) continue;
      if (options_.explain) {
        options_.explain(formatted("{}: {}; breaking up its weak group",
                                   printable(events[leader].name), watchdog_obstacle().what()));
      }
      grid_.ungroup(leader);
      found = true;
    }
    return found;
  }

  [[nodiscard]] bool is_on_other_kinds(const EventSpec& event) const {
    if (event.kind_of_core == 0) return false;
    return std::ranges::any_of(grid_.events(), [&](const EventSpec& other) {
      return other.written == event.written && other.kind_of_core != event.kind_of_core &&
             !grid_.is_dropped(&other - grid_.events().data());
    });
  }

  /// AMD's cores hand their precise events to the PMU ibs_op.
  [[nodiscard]] bool has_software_filter(const EventSpec& event) const {
    const bool precise_on_core = event.on_core && event.attr.precise_ip > 0;
    if (!precise_on_core && (event.on_core || event.attr.type < PERF_TYPE_MAX)) return false;
    return std::ranges::any_of(pmus_.matching("ibs_*"), [&](const Pmu* pmu) {
      return (precise_on_core || pmu->type() == event.attr.type) && pmu->has_field("swfilt");
    });
  }

  /// True if every cell is open; otherwise the failures have been remedied, for another round.
  bool fan_out() {
    std::mutex mutex;
    std::vector<OpenFailure> failures;
    grid_.for_each_range([&](size_t first, size_t end) {
      const auto failure = grid_.open_range(first, end, options_.opener);
      const std::scoped_lock lock(mutex);
      if (failure) failures.push_back(*failure);
    });
    std::sort(failures.begin(), failures.end(),
              [](const OpenFailure& a, const OpenFailure& b) { return a.position < b.position; });
    for (const OpenFailure& failure : failures) {
      // After a change that reaches beyond one cell, the other failures may no longer happen.
      const Remedy done = remedy(failure);
      if (done != Remedy::drop_thread && done != Remedy::retry_group) break;
    }
    return failures.empty();
  }

  [[nodiscard]] std::optional<size_t> first_wanted(size_t event) const {
    for (size_t at = event; !grid_.is_dropped(event) && at < grid_.size();
         at += grid_.events().size()) {
      if (grid_.wanted(grid_.cell(at))) return at;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_open_somewhere(size_t event) const {
    for (size_t at = event; at < grid_.size(); at += grid_.events().size()) {
      if (grid_.fd(at) >= 0) return true;
    }
    return false;
  }

  Remedy remedy(const OpenFailure& failure) {
    const Cell cell = grid_.cell(failure.position);
    const EventSpec& event = grid_.events()[cell.event];
    const Cpu cpu = grid_.cpus()[cell.cpu];
    const FailureContext context{
        .purpose = options_.purpose,
        .kernel = kernel_,
        .opened_elsewhere = is_open_somewhere(cell.event),
        .is_member = grid_.leader_of(cell.event) != cell.event,
        .on_thread = grid_.threads()[cell.thread].tid != Tid::none,
        .thread_optional = options_.threads_optional && grid_.live_threads() > 1,
        .cpu_offline =
            failure.error == ENODEV && cpu != Cpu::any && !contains(Topology().online(), cpu),
        .retries = retries_[failure.position],
        .limit_raised = limit_raised_,
        .has_core_pmu = event.on_core && !event.is_default &&
                        options_.purpose == Purpose::sampling && pmus_.has_core_pmu(),
        .on_other_kinds = is_on_other_kinds(event),
        .has_software_filter = failure.error == EINVAL && has_software_filter(event)};
    Fallback fallback = choose_fallback(event, failure.error, context);
    if (options_.explain && fallback.remedy != Remedy::give_up) {
      options_.explain(
          formatted("{}: {}; {}", describe(cell), errno_text(failure.error), fallback.reason));
    }
    if (!fallback.warning.empty()) warnings_.push_back(std::move(fallback.warning));
    switch (fallback.remedy) {
      case Remedy::give_up: {
        const Error why = explain_open_failure(grid_, cell, failure.error, pmus_);
        throw Error(formatted("cannot open '{}': {}", printable(event.name), why.what()),
                    why.fix());
      }
      case Remedy::change_event:
        grid_.replace_event(cell.event, std::move(fallback.changed));
        break;
      case Remedy::ungroup: grid_.ungroup(cell.event); break;
      case Remedy::drop_event:
        dropped_.emplace(cell.event, explain_open_failure(grid_, cell, failure.error, pmus_));
        grid_.drop_event(cell.event);
        break;
      case Remedy::drop_thread: grid_.drop_thread(cell.thread); break;
      case Remedy::drop_cpu: grid_.drop_cpu(cell.cpu); break;
      case Remedy::retry_group:
        ++retries_[failure.position];
        grid_.close_group(cell);
        break;
      case Remedy::raise_descriptor_limit:
        limit_raised_ = true;
        raise_descriptor_limit(0);
        break;
    }
    return fallback.remedy;
  }

  [[nodiscard]] std::string describe(Cell cell) const {
    const Tid tid = grid_.threads()[cell.thread].tid;
    const Cpu cpu = grid_.cpus()[cell.cpu];
    return formatted("{}{}{}", printable(grid_.events()[cell.event].name),
                     tid == Tid::none ? "" : formatted(" for thread {}", raw(tid)),
                     cpu == Cpu::any ? "" : formatted(" on CPU {}", raw(cpu)));
  }

  EventGrid& grid_;
  const OpenOptions& options_;
  KernelVersion kernel_;
  PmuCatalog pmus_;
  DroppedEvents dropped_;
  /// They are given only if all opens in the end.
  std::vector<std::string> warnings_;
  std::map<size_t, unsigned> retries_;
  bool limit_raised_ = false;
};

}  // namespace

bool open_last_thread(EventGrid& grid, const OpenOptions& options) {
  const size_t first = grid.size() - grid.cells_per_thread();
  if (grid.open_range(first, grid.size(), options.opener)) return false;
  for (size_t at = first; at < grid.size(); ++at) set_filter(grid, at);
  return true;
}

DroppedEvents open_grid(EventGrid& grid, const OpenOptions& options) {
  return GridOpening(grid, options).run();
}

}  // namespace reperf
