#include "format/records/samples/wall_samples.h"

#include <array>

namespace reperf {

std::string_view mark_name(Mark mark) {
  static constexpr std::array<std::string_view, kMarkCount> kNames{
      "[kernel, not sampled]",  "[runnable]", "[sleeping]", "[disk wait]", "[sleeping or runnable]",
      "[running, not sampled]", "[exiting]"};
  return kNames[raw(mark)];
}

std::string_view state_name(ThreadState state) {
  if (state == ThreadState::running) return "running";
  const std::string_view bracketed = mark_name(mark_of(state));
  return bracketed.substr(1, bracketed.size() - 2);
}

WallClock decode_wall_clock(const EventAttr& attr) {
  return {(attr.config2 & 1) != 0, Pid{static_cast<i32>(attr.config2 >> 32)}};
}

void encode_wall_clock(EventAttr& attr, WallClock clock) {
  attr.config1 = kWallClockMagic;
  attr.config2 = u64{static_cast<u32>(clock.command)} << 32 | (clock.has_wakers ? 1 : 0);
}

void decode_embedded_off_cpu(Bytes raw_data, ByteOrder order, Sample& sample) {
  ByteCursor in(raw_data, order);
  sample.pid = in.read<Pid>();
  sample.tid = in.read<Tid>();
  sample.period = in.read<u64>();
  sample.callchain = in.read_words(in.read<u64>());
  sample.cgroup = in.read<u64>();
  sample.mode = CpuMode::user;
  sample.ip = Address{sample.callchain.size() > 1 ? sample.callchain[1] : 0};
}

ThreadState state_of(const RecordedEvent& event, Address ip) {
  if (is_off_cpu(event)) return ThreadState::sleeping_or_runnable;
  if (!is_wall_clock(event.attr)) return ThreadState::running;
  for (u8 state = raw(ThreadState::runnable); state <= raw(ThreadState::sleeping_or_runnable);
       ++state) {
    if (ip == address_of(Mark{state})) return ThreadState{state};
  }
  return ThreadState::running;
}

}  // namespace reperf
