#include "format/records/events/id_index.h"

namespace reperf {

void add_guest_origins(const Record& record, GuestOrigins& origins) {
  // Each event has its id, index, CPU and thread. A second table may follow, with its VM and vCPU.
  constexpr size_t kWordsPerId = 4;
  constexpr size_t kWordsPerOrigin = 2;
  ByteCursor in = record.cursor();
  const auto count = in.read<u64>();
  if (count > in.remaining() / sizeof(u64) / (kWordsPerId + kWordsPerOrigin)) return;
  const Words ids = in.read_words(count, kWordsPerId);
  for (size_t index = 0; index < count; ++index) {
    const auto monitor = static_cast<i32>(in.read<u64>());
    const auto vcpu = static_cast<u32>(in.read<u64>());
    if (monitor > 0) origins[EventId{ids[index * kWordsPerId]}] = {Pid{monitor}, VcpuId{vcpu}};
  }
}

}  // namespace reperf
