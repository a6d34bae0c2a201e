#pragma once

#include <optional>
#include <string_view>
#include "format/records/events/event_list.h"

namespace reperf {

// Samples whose periods are elapsed time: those of our `wall-clock` event and of perf's
// `offcpu-time`.
//
// A wall-clock sample is an ordinary one, which perf reads too. Its time is the end of an interval
// of its thread's life, and its period the interval's length; a thread's periods add up to its
// observed life. The address of a wait is a mark, which a PERF_RECORD_KSYMBOL names after the kind
// of wait, and its call chain goes on from there. The raw data is a WallNote.

enum class ThreadState : u8 {
  running,
  /// Waiting for a CPU.
  runnable,
  sleeping,
  /// In uninterruptible sleep.
  disk_wait,
  /// Off the CPU, where the kernel did not say when the thread was woken.
  sleeping_or_runnable,
};

std::string_view state_name(ThreadState state);

/// A frame that stands for no code. Those of waits have the numbers of their states.
enum class Mark : u8 {
  unsampled_kernel,
  runnable,
  sleeping,
  disk_wait,
  sleeping_or_runnable,
  /// Running, in a thread that no tick of the clock has met.
  unsampled,
  /// Running, after the kernel has taken the thread's events away.
  exiting,
};
constexpr size_t kMarkCount = raw(Mark::exiting) + 1;

std::string_view mark_name(Mark mark);

/// No kernel has code at these addresses, and they lie below the markers of call chains.
constexpr Address address_of(Mark mark) {
  return Address{0xffff'ffff'ffff'0000} + u64{raw(mark)} * 16;
}

constexpr Mark mark_of(ThreadState wait) { return static_cast<Mark>(wait); }

/// What the attribute of a wall-clock event says of its recording, in fields that a clock has no
/// use for.
struct WallClock {
  /// Whether the wake-ups were observed.
  bool has_wakers = false;
  /// The process of the command, if there was one.
  Pid command = Pid::none;
};

constexpr std::string_view kWallClockName = "wall-clock";
/// "wall", in config1.
constexpr u64 kWallClockMagic = 0x77616c6c;

inline bool is_wall_clock(const EventAttr& attr) {
  return attr.config1 == kWallClockMagic && attr.is_clock();
}
WallClock decode_wall_clock(const EventAttr& attr);
void encode_wall_clock(EventAttr& attr, WallClock clock);

/// The raw data of a wall-clock sample: one of these, or else the thread that made this one
/// runnable at the interval's start.
enum class WallNote : i32 {
  /// The period is a sum of intervals that lie somewhere before the sample's time.
  scattered = -1,
  exact = 0,
};

constexpr std::string_view kOffCpuName = "offcpu-time";

inline bool is_off_cpu(const RecordedEvent& event) {
  return event.attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT) && event.name == kOffCpuName;
}

/// In the `misc` of our offcpu-time samples: it is one wait, and no sum of short ones.
constexpr u16 kSingleWait = PERF_RECORD_MISC_EXACT_IP;

/// Since 6.16, perf keeps the real fields of an offcpu-time sample in its raw data.
inline bool embeds_off_cpu_sample(const RecordedEvent& event) {
  return is_off_cpu(event) && event.attr.samples(PERF_SAMPLE_RAW);
}

/// Replaces the sample's thread, period, address, chain and cgroup by those in that data. Throws
/// Malformed.
void decode_embedded_off_cpu(Bytes raw_data, ByteOrder order, Sample& sample);

/// The state of a sample's thread.
ThreadState state_of(const RecordedEvent& event, Address ip);

}  // namespace reperf
