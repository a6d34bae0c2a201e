#pragma once

#include <array>
#include <string>
#include "format/records/events/event_list.h"

namespace reperf {

/// Appends a record. A sample loses its stack copy, if that was to be unwound.
void append_without_copy(const Record& record, const EventList& events, std::string& out);

/// A RecordCopier that leaves out what no unwinding needs of a stack copy: the room that the stack
/// did not fill, and the environment above a main thread's frames, which is often half of the rest.
/// One thread at a time may use it.
class CopyTrimmer {
 public:
  /// The events must outlive it.
  explicit CopyTrimmer(const EventList& events);

  void operator()(const Record& record, std::string& out);

 private:
  struct MainStack {
    Pid pid = Pid::none;
    /// Of its mapping, which an exec moves.
    Address end{};
    u32 samples = 0;
    /// Where its frames end, once that is known.
    Address start{};
  };

  u64 useful_bytes(const Sample& sample);

  const EventList* events_;
  /// The stack pointer's bit in a mask of registers.
  u64 stack_pointer_bit_;
  std::array<MainStack, 64> stacks_;
};

}  // namespace reperf
