#include "capture/unwinding/copy_plan.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/sampling/sampling_plan.h"
#include "kernel/machine/running_kernel.h"
#include "unwind/machine_registers.h"

namespace reperf {
namespace {

/// A smaller one would seldom hold a whole stack.
constexpr u32 kSmallestStackCopy = 8 * kKiB;
/// Copying and unwinding then take a tenth of a core.
constexpr u64 kHighestCopyRate = 10'000;
/// The ring must hold the copies of this part of a second, for a reader that is late.
constexpr u64 kRingsPerSecond = 64;
/// Even at a low rate, samples come in bursts.
constexpr u64 kFewestCopiesInRing = 8;
/// No processor counts anything much faster.
constexpr u64 kMostHardwareEvents = 4'000'000'000;
constexpr u64 kCopyFields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

enum class CopySource : u8 { none, own_samples, twin, too_frequent, unpaired, overwritten };

/// The most samples that a CPU gives in a second, for a clock or a hardware event.
u64 highest_rate(const EventAttr& attr) {
  if (attr.has(AttrFlag::freq)) return attr.period;
  return std::max<u64>(1, (attr.is_clock() ? kNanosPerSecond : kMostHardwareEvents) / attr.period);
}

CopySource copy_source(const EventSpec& event) {
  const EventAttr& attr = event.attr;
  if (event.terms.call_graph != CallGraph::automatic || attr.period == 0 || attr.is_dummy() ||
      machine_registers(system_names().machine, PERF_SAMPLE_REGS_ABI_64) == nullptr)
    return CopySource::none;
  if (attr.has(AttrFlag::write_backward)) return CopySource::overwritten;
  if (!attr.has(AttrFlag::freq) && !attr.is_clock()) {
    if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT)
      return attr.samples(PERF_SAMPLE_TIME) ? CopySource::twin : CopySource::unpaired;
    if (attr.type == PERF_TYPE_BREAKPOINT) return CopySource::unpaired;
  }
  return highest_rate(attr) <= kHighestCopyRate ? CopySource::own_samples
                                                : CopySource::too_frequent;
}

std::string explain_frame_pointers(const EventSpec& event, CopySource source) {
  const std::string start =
      formatted("Call chains of {} follow frame pointers, which many programs lack, since ",
                printable(event.name));
  switch (source) {
    case CopySource::too_frequent:
      return start + formatted(
                         "copying more than {} stacks a second would cost too much. For whole "
                         "stacks, sample less often.",
                         kHighestCopyRate);
    case CopySource::overwritten:
      return start +
             "copies of the stack would crowd the samples out of --overwrite's buffers. For whole "
             "stacks, use --call-graph dwarf and a large -m.";
    case CopySource::unpaired:
      return start + "nothing bounds its rate. For whole stacks, use --call-graph dwarf.";
    default: return {};
  }
}

std::string explain_small_ring(u32 copy, u64 ring_size, bool user_chose_ring) {
  return formatted(
      "{}, since the buffers hold only {} KiB. For whole stacks, use a lower -F, or {}.",
      copy == 0
          ? "Call chains follow frame pointers, which many programs lack"
          : formatted("Call chains follow frame pointers beyond {} KiB of stack", copy / kKiB),
      ring_size / kKiB,
      user_chose_ring ? "a larger -m" : "allow more locked memory: ulimit -l unlimited");
}

}  // namespace

u32 wanted_copy(const EventSpec& event) {
  return static_cast<u32>(round_up(event.terms.stack_size.value_or(kUsualStackCopy), sizeof(u64)));
}

u64 wanted_copy_rate(const EventSpecs& events) {
  u64 bytes = 0;
  for (const EventSpec& event : events) {
    if (copy_source(event) == CopySource::own_samples)
      bytes += highest_rate(event.attr) * wanted_copy(event);
  }
  return bytes;
}

CopyPlan plan_stack_copies(const EventSpecs& events, u64 ring_size, bool user_chose_ring) {
  unsigned halvings = 0;
  while (wanted_copy_rate(events) >> halvings > ring_size * kRingsPerSecond) ++halvings;
  CopyPlan plan{std::vector<u32>(events.size())};
  for (size_t index = 0; index < events.size(); ++index) {
    const EventSpec& event = events[index];
    const CopySource source = copy_source(event);
    if (source == CopySource::twin) plan.twinned.push_back(index);
    if (plan.note.empty()) plan.note = explain_frame_pointers(event, source);
    if (source != CopySource::own_samples) continue;
    const auto copy = static_cast<u32>(round_up(u64{wanted_copy(event)} >> halvings, sizeof(u64)));
    const bool serves =
        (halvings == 0 || copy >= kSmallestStackCopy) && copy * kFewestCopiesInRing <= ring_size;
    plan.own_copies[index] = serves ? copy : 0;
    if (plan.note.empty() && (!serves || halvings > 0))
      plan.note = explain_small_ring(plan.own_copies[index], ring_size, user_chose_ring);
  }
  return plan;
}

void add_stack_copy(EventAttr& attr, u32 size) {
  attr.sample_type |= kCopyFields;
  attr.sample_regs_user = all_registers();
  attr.sample_stack_user = size;
}

void remove_stack_copy(EventAttr& attr, const EventAttr& planned) {
  attr.sample_type = (attr.sample_type & ~kCopyFields) | (planned.sample_type & kCopyFields);
  attr.sample_regs_user = planned.sample_regs_user;
  attr.sample_stack_user = planned.sample_stack_user;
}

}  // namespace reperf
