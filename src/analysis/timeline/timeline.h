#pragma once

#include <string_view>

#include "analysis/profile/profile.h"

namespace reperf {

/// An event or a rule set. Each has a track of its own in each thread.
enum class TimelineSource : u32 {};
/// Valid only with the source that it was interned for.
enum class TimelineStack : u64 { none };

/// Something that a thread did.
struct TimelineItem {
  enum class Kind : u8 { sample, instant, slice };

  Kind kind = Kind::slice;
  TimelineSource source{};
  Task task;
  Timestamp start{};
  /// Of a slice.
  u64 nanos = 0;
  Cpu cpu = Cpu::any;
  /// Of a sample.
  CpuMode mode = CpuMode::user;
  TimelineStack stack = TimelineStack::none;
  /// A sample has neither.
  std::string_view name;
  std::string_view detail;
};

/// Takes what threads did, in any order, and need not keep it. Calls never overlap, and all texts
/// are safe to print.
class Timeline {
 public:
  virtual ~Timeline() = default;

  virtual TimelineSource add_source(std::string_view name) = 0;
  virtual TimelineStack intern(TimelineSource source, const Profile& profile,
                               const Stack& stack) = 0;
  /// It precedes the thread's first item. The names of the latest time hold.
  virtual void name_thread(Task task, Timestamp time, std::string_view thread,
                           std::string_view process) = 0;
  virtual void add(const TimelineItem& item) = 0;
};

/// Whether a timeline has a place for something that ends then. perf gives its sums of waits
/// times beyond all real ones.
inline bool is_real_time(Timestamp time) { return raw(time) >> 63 == 0; }

}  // namespace reperf
