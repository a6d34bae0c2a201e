#include "kernel/opening/fallback_policy.h"

#include <array>
#include <cerrno>
#include <utility>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/event_settings.h"

namespace reperf {
namespace {

using enum AttrFlag;

constexpr unsigned kMaxRetries = 16;

bool is_any(int error, std::initializer_list<int> errors) {
  return std::find(errors.begin(), errors.end(), error) != errors.end();
}

Fallback change(EventSpec changed, std::string reason) {
  return {Remedy::change_event, std::move(reason), std::move(changed)};
}

void append_modifier(std::string& name, char modifier) {
  const size_t colon = name.rfind(':');
  const bool ends_in_modifiers =
      colon != std::string::npos && looks_like_modifiers(name.substr(colon + 1));
  if (name.find('/') == std::string::npos && !ends_in_modifiers) name += ':';
  name += modifier;
}

/// Failures that are about the cell or the process, and not about the event.
std::optional<Fallback> for_cell_or_process(int error, const FailureContext& context) {
  if (error == EMFILE && !context.limit_raised)
    return {{Remedy::raise_descriptor_limit, "raising the limit on open files"}};
  if (error == ENODEV && context.cpu_offline)
    return {{Remedy::drop_cpu, "the CPU has gone offline"}};
  if (!context.on_thread) return std::nullopt;
  if (error == ESRCH) return {{Remedy::drop_thread, "the thread has ended"}};
  if (is_any(error, {EACCES, EPERM}) && context.thread_optional && context.opened_elsewhere) {
    return {{Remedy::drop_thread, "this user may not observe the thread"}};
  }
  // A member fails if its thread ended, or swapped event contexts with a child, after the leader
  // was opened. Reopening the leader tells which. Without another open cell the event itself may be
  // at fault, so it gets fewer retries.
  if (context.is_member && is_any(error, {EINVAL, ENODEV, ENOENT}) &&
      context.retries < (context.opened_elsewhere ? kMaxRetries : 2)) {
    return {{Remedy::retry_group, "the thread may have changed while its group was being opened"}};
  }
  return std::nullopt;
}

/// An attribute that the recorder sets by default, and drops on kernels older than `since`.
struct OptionalFeature {
  std::string_view name;
  KernelVersion since;
  /// False if it was not in use.
  bool (*remove)(EventAttr&);
};

template <AttrFlag Flag>
bool remove_flag(EventAttr& attr) {
  const bool was_set = attr.has(Flag);
  attr.set(Flag, false);
  return was_set;
}

bool remove_lost_count(EventAttr& attr) {
  const bool was_set = (attr.read_format & PERF_FORMAT_LOST) != 0;
  attr.read_format &= ~u64{PERF_FORMAT_LOST};
  return was_set;
}

bool remove_branch_slots(EventAttr& attr) {
  const bool was_set = (attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0;
  attr.branch_sample_type &= ~u64{PERF_SAMPLE_BRANCH_HW_INDEX};
  return was_set;
}

constexpr auto kOptionalFeatures = std::to_array<OptionalFeature>({
    {"counts of lost samples", {6, 0}, remove_lost_count},
    {"the positions of branches in the hardware's ring", {5, 7}, remove_branch_slots},
    {"records of generated kernel code", {5, 1}, remove_flag<ksymbol>},
    {"marks on exec", {3, 16}, remove_flag<comm_exec>},
    {"file identities in mappings", {3, 16}, remove_flag<mmap2>},
});

std::optional<Fallback> for_old_kernel(EventSpec event, KernelVersion kernel) {
  for (const OptionalFeature& feature : kOptionalFeatures) {
    if (kernel < feature.since && feature.remove(event.attr)) {
      return change(std::move(event),
                    formatted("doing without {}, which came with Linux {}.{}", feature.name,
                              feature.since.major, feature.since.minor));
    }
  }
  return std::nullopt;
}

std::optional<Fallback> for_permission(EventSpec event) {
  if (event.levels_chosen || event.attr.has(exclude_kernel)) return std::nullopt;
  for (const AttrFlag flag : {exclude_kernel, exclude_hv}) event.attr.set(flag);
  // The kernel counts its own frames in a call chain as profiling it.
  event.attr.set(exclude_callchain_kernel, event.attr.samples(PERF_SAMPLE_CALLCHAIN));
  append_modifier(event.name, 'u');
  return change(std::move(event), "leaving out the kernel, which this user may not observe");
}

std::optional<Fallback> for_guest_filter(EventSpec event, int error) {
  if (event.guests_chosen || error != EINVAL || !event.attr.has(exclude_guest)) return std::nullopt;
  event.attr.set(exclude_guest, false);
  event.admits_guests = true;
  return change(std::move(event), "not asking the PMU to leave out guests");
}

/// IBS samples at every level. With this bit the kernel throws the unwanted samples away.
constexpr u64 kSoftwareFilterBit = 1;

std::optional<Fallback> for_level_filter(EventSpec event, const FailureContext& context) {
  const bool filters = event.attr.has(exclude_kernel) || event.attr.has(exclude_user);
  if (!context.has_software_filter || !filters || (event.attr.config2 & kSoftwareFilterBit) != 0)
    return std::nullopt;
  event.attr.config2 |= kSoftwareFilterBit;
  return change(std::move(event), "having the kernel filter the samples, which IBS cannot");
}

/// What was given up for the sake of one level of precision is tried again at the next.
Fallback to_lower_precision(EventSpec event, const FailureContext& context) {
  if (std::exchange(event.admits_guests, false)) event.attr.set(exclude_guest);
  if (context.has_software_filter && event.on_core) event.attr.config2 &= ~kSoftwareFilterBit;
  const u32 level = --event.attr.precise_ip;
  return change(std::move(event), formatted("lowering the precision to {}", level));
}

/// The default may always become a timer. Cycles that the user named may only where there is no PMU
/// at all, since tools that drive perf rely on that, and never with a precision or period that a
/// timer would betray.
bool may_become_clock(const EventSpec& event, const FailureContext& context) {
  if (!event.attr.is_cycles() || event.attr.samples(PERF_SAMPLE_BRANCH_STACK)) return false;
  return event.is_default || (!context.has_core_pmu && event.attr.precise_ip == 0 &&
                              (event.attr.has(freq) || event.attr.period == 0));
}

Fallback to_clock(EventSpec event) {
  std::string warning;
  if (!event.is_default) {
    warning = formatted(
        "Sampling on the timer cpu-clock in place of '{}', since this machine has no hardware "
        "counters (PMU).",
        printable(event.name));
  } else if (!event.attr.has(freq) && event.attr.period != 0) {
    warning = formatted(
        "Sampling on the timer cpu-clock, since no PMU here samples cycles. So the period of {} is "
        "in nanoseconds.",
        event.attr.period);
  }
  event.attr.type = PERF_TYPE_SOFTWARE;
  event.attr.config = PERF_COUNT_SW_CPU_CLOCK;
  event.attr.precise_ip = 0;
  event.highest_precision = event.on_core = false;
  event.native_config.reset();
  event.name = "cpu-clock";
  if (event.attr.has(exclude_kernel) != event.attr.has(exclude_user))
    event.name += event.attr.has(exclude_kernel) ? ":u" : ":k";
  return {Remedy::change_event, "sampling on a timer, since no PMU here samples cycles",
          std::move(event), std::move(warning)};
}

/// For EINVAL, which says nothing of the setting at fault.
std::optional<Fallback> for_rejection(const EventSpec& event, const FailureContext& context) {
  if (auto fallback = for_old_kernel(event, context.kernel)) return fallback;
  if (auto fallback = for_level_filter(event, context)) return fallback;
  // AMD's precise events cannot leave out guests, and precision is worth more.
  return event.attr.precise_ip > 0 ? for_guest_filter(event, EINVAL) : std::nullopt;
}

}  // namespace

Fallback choose_fallback(const EventSpec& event, int error, const FailureContext& context) {
  if (auto fallback = for_cell_or_process(error, context)) return std::move(*fallback);
  if (auto fallback = error == EACCES ? for_permission(event) : std::nullopt)
    return std::move(*fallback);
  if (!is_any(error, {EINVAL, EOPNOTSUPP, ENOENT, ENXIO, ENODEV, EBADF, E2BIG, ENOSPC})) return {};

  if (auto fallback = error == EINVAL ? for_rejection(event, context) : std::nullopt)
    return std::move(*fallback);
  if (event.highest_precision && event.attr.precise_ip > 0)
    return to_lower_precision(event, context);
  if (context.is_member && event.weak_group && is_any(error, {EINVAL, EBADF, E2BIG, ENOSPC})) {
    return {Remedy::ungroup, "breaking up its weak group"};
  }
  if (auto fallback = for_guest_filter(event, error)) return std::move(*fallback);
  if (context.purpose == Purpose::counting) return {Remedy::drop_event, "going on without it"};
  if (error == ENOENT && context.on_other_kinds && !event.attr.is_cycles()) {
    return {.remedy = Remedy::drop_event,
            .reason = "going on without it",
            .warning = formatted("Leaving out {}, since that kind of core does not have the event.",
                                 printable(event.name))};
  }
  if (may_become_clock(event, context) && is_any(error, {ENOENT, ENXIO, ENODEV, EOPNOTSUPP}))
    return to_clock(event);
  return {};
}

}  // namespace reperf
