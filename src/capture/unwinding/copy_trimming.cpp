#include "capture/unwinding/copy_trimming.h"

#include <cstddef>
#include "capture/draining/native_records.h"
#include "kernel/machine/procfs.h"
#include "kernel/machine/running_kernel.h"
#include "unwind/machine_registers.h"

namespace reperf {
namespace {

/// The sample has no stack unless the record has a copy to unwind.
Sample decode_for_trimming(const Record& record, const EventList& events) {
  const RecordedEvent* event = sampled_event(record, events);
  Sample sample;
  // A copy that the user wants kept stands in place of the kernel's user chain.
  if (event != nullptr && event->attr.samples(PERF_SAMPLE_STACK_USER) &&
      !event->attr.has(AttrFlag::exclude_callchain_user)) {
    event->layout.decode_head(record, sample);
    event->layout.decode_tail(record, sample);
  }
  return sample;
}

void append_trimmed(const Record& record, Bytes copy, u64 used, std::string& out) {
  const std::string_view whole = as_text(record.bytes());
  if (copy.empty()) {
    out.append(whole);
    return;
  }
  // The field is a size, that many bytes, and the number used; or only a size of 0.
  const u64 size = round_up(used, sizeof(u64));
  const size_t copy_at = copy.data() - whole.data();
  const size_t start = out.size();
  out.append(whole.substr(0, copy_at + size));
  std::memcpy(&out[start + copy_at - sizeof size], &size, sizeof size);
  if (size > 0) out.append(reinterpret_cast<const char*>(&used), sizeof used);
  out.append(whole.substr(copy_at + copy.size() + sizeof used));
  const auto total = static_cast<u16>(out.size() - start);
  std::memcpy(&out[start + offsetof(perf_event_header, size)], &total, sizeof total);
}

u64 stack_pointer_bit() {
  const MachineRegisters& machine =
      *machine_registers(system_names().machine, PERF_SAMPLE_REGS_ABI_64);
  return u64{1} << (std::ranges::find(machine.sampled, machine.stack_pointer) -
                    machine.sampled.begin());
}

}  // namespace

void append_without_copy(const Record& record, const EventList& events, std::string& out) {
  append_trimmed(record, decode_for_trimming(record, events).user_stack, 0, out);
}

CopyTrimmer::CopyTrimmer(const EventList& events)
    : events_(&events), stack_pointer_bit_(stack_pointer_bit()) {}

void CopyTrimmer::operator()(const Record& record, std::string& out) {
  const Sample sample = decode_for_trimming(record, *events_);
  append_trimmed(record, sample.user_stack, useful_bytes(sample), out);
}

u64 CopyTrimmer::useful_bytes(const Sample& sample) {
  // Asking /proc pays only for a process that goes on.
  constexpr u32 kSamplesBeforeAsking = 64;
  // For the words that the first function may look at.
  constexpr u64 kMargin = 64;
  const u64 used = sample.user_stack_used;
  const Registers& registers = sample.user_regs;
  if (used == sample.user_stack.size() || sample.tid != main_thread(sample.pid) ||
      registers.abi != PERF_SAMPLE_REGS_ABI_64)
    return used;
  const Address top{registers.values[std::popcount(registers.mask & (stack_pointer_bit_ - 1))]};
  MainStack& stack = stacks_[static_cast<u32>(raw(sample.pid)) % stacks_.size()];
  if (stack.pid != sample.pid || (stack.end != top + used && stack.samples < kSamplesBeforeAsking))
    stack = {sample.pid, top + used};
  if (stack.end != top + used) return used;
  if (stack.samples < kSamplesBeforeAsking && ++stack.samples == kSamplesBeforeAsking)
    stack.start = stack_start_of(sample.pid).value_or(Address{});
  return stack.start - top < used ? std::min(used, stack.start - top + kMargin) : used;
}

}  // namespace reperf
