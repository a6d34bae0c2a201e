#include "capture/unwinding/copy_trimming.h"

#include <cstddef>

namespace reperf {

void append_trimmed(const Record& record, const EventList& events, u64 most_bytes,
                    std::string& out) {
  const std::string_view whole = as_text(record.bytes());
  const RecordedEvent* event =
      record.type == RecordType::sample ? events.of_sample(record) : nullptr;
  Sample sample;
  // A copy that the user wants kept stands in place of the kernel's user chain.
  if (event != nullptr && event->attr.samples(PERF_SAMPLE_STACK_USER) &&
      !event->attr.has(AttrFlag::exclude_callchain_user))
    event->layout.decode_tail(record, sample);
  if (sample.user_stack.empty()) {
    out.append(whole);
    return;
  }
  // The field is a size, that many bytes, and the number used; or only a size of 0.
  const u64 used = std::min(sample.user_stack_used, most_bytes);
  const u64 size = round_up(used, sizeof(u64));
  const size_t copy_at = sample.user_stack.data() - whole.data();
  const size_t start = out.size();
  out.append(whole.substr(0, copy_at + size));
  std::memcpy(&out[start + copy_at - sizeof size], &size, sizeof size);
  if (size > 0) out.append(reinterpret_cast<const char*>(&used), sizeof used);
  out.append(whole.substr(copy_at + sample.user_stack.size() + sizeof used));
  const auto total = static_cast<u16>(out.size() - start);
  std::memcpy(&out[start + offsetof(perf_event_header, size)], &total, sizeof total);
}

}  // namespace reperf
