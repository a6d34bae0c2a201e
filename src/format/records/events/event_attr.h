#pragma once

#include <linux/perf_event.h>

#include <algorithm>

#include "base/bytes.h"

namespace reperf {

/// Bit numbers in perf_event_attr's flag word, as a little-endian compiler lays them out.
enum class AttrFlag : u8 {
  disabled,
  inherit,
  pinned,
  exclusive,
  exclude_user,
  exclude_kernel,
  exclude_hv,
  exclude_idle,
  mmap,
  comm,
  freq,
  inherit_stat,
  enable_on_exec,
  task,
  watermark,
  mmap_data = 17,
  sample_id_all,
  exclude_host,
  exclude_guest,
  exclude_callchain_kernel,
  exclude_callchain_user,
  mmap2,
  comm_exec,
  use_clockid,
  context_switch,
  write_backward,
  namespaces,
  ksymbol,
  bpf_event,
  aux_output,
  cgroup,
  text_poke,
  build_id,
  inherit_thread,
  remove_on_exec,
  sigtrap,
  defer_callchain,
  defer_output,
};

/// PERF_SAMPLE_BRANCH_COUNTERS, which is newer than some kernel headers.
constexpr u64 kBranchCounters = u64{1} << 19;

/// perf_event_attr, independent of the build machine's byte order and kernel headers.
struct EventAttr {
  /// The largest size that perf 6.1 reads.
  static constexpr u32 kPortableSize = 128;
  static constexpr u32 kFirstSize = 64;
  static constexpr u32 kSizeWithConfig3 = 136;
  static constexpr u32 kKnownSize = 144;

  u32 type = 0;
  u32 size = kPortableSize;
  u64 config = 0;
  /// A frequency if the `freq` flag is set.
  u64 period = 0;
  u64 sample_type = 0;
  u64 read_format = 0;
  u64 flags = 0;
  u32 precise_ip = 0;
  /// Bytes if the `watermark` flag is set, otherwise samples.
  u32 wakeup = 0;
  u32 bp_type = 0;
  u64 config1 = 0;
  u64 config2 = 0;
  u64 branch_sample_type = 0;
  u64 sample_regs_user = 0;
  u32 sample_stack_user = 0;
  i32 clockid = 0;
  u64 sample_regs_intr = 0;
  u32 aux_watermark = 0;
  u16 sample_max_stack = 0;
  u32 aux_sample_size = 0;
  u32 aux_action = 0;
  u64 sig_data = 0;
  u64 config3 = 0;
  u64 config4 = 0;

  [[nodiscard]] bool has(AttrFlag flag) const { return ((flags >> raw(flag)) & 1) != 0; }
  void set(AttrFlag flag, bool on = true) {
    const u64 bit = u64{1} << raw(flag);
    flags = on ? flags | bit : flags & ~bit;
  }
  [[nodiscard]] bool samples(u64 fields) const { return (sample_type & fields) != 0; }
  [[nodiscard]] bool is(u32 event_type, u64 event_config) const {
    return type == event_type && config == event_config;
  }
  [[nodiscard]] bool is_clock() const {
    return is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
           is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
  }
  /// On any kind of core.
  [[nodiscard]] bool is_cycles() const {
    return type == PERF_TYPE_HARDWARE && (config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
  }
  /// For a clock: the nanoseconds between its samples, as they were asked for.
  [[nodiscard]] u64 clock_period() const {
    return has(AttrFlag::freq) ? kNanosPerSecond / period : period;
  }
  /// The same as they come: the kernel's timer goes no faster than this.
  [[nodiscard]] u64 tick_nanos() const { return std::max<u64>(clock_period(), 10'000); }
  [[nodiscard]] bool is_dummy() const { return is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY); }

  bool operator==(const EventAttr&) const = default;
};

/// Decodes an attribute of any size: missing fields are zero and unknown ones are ignored.
EventAttr decode_attr(Bytes bytes, ByteOrder order);

/// Writes `attr.size` bytes.
void encode_attr(ByteWriter& out, const EventAttr& attr);

/// The `width` bits of a word from bit `first` up.
constexpr u64 bit_field(u64 word, unsigned first, unsigned width) {
  return (word >> first) & ((u64{1} << width) - 1);
}

/// Where a C bit-field that starts at `bit` on a little-endian machine starts in `order`.
constexpr unsigned bit_field_shift(unsigned bit, unsigned width, ByteOrder order) {
  return order == ByteOrder::little ? bit : 64 - bit - width;
}

}  // namespace reperf
