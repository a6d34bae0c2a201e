#pragma once

#include "output/script/line_sequencer.h"
#include "output/script/script_formats.h"
#include "output/script/script_options.h"

namespace reperf {

/// Writes the columns that samples and other records start with. Each worker has its own.
class LineStartWriter {
 public:
  LineStartWriter(MarkedText& out, const Session& session, const ScriptOptions& options)
      : out_(out), session_(session), options_(options) {}

  void write(const EventFormat& format, const TimedRecord& timed, const TaskView& task,
             const Stamp& stamp) {
    using enum ScriptField;
    if (format.fields.has_any({machine_pid, vcpu, misc, tod}) || !format.fields.has(time) ||
        options_.time_base != TimeBase::clock) [[unlikely]]
      return write_anew(format, timed, task, stamp);
    // Up to the fraction of a second, a thread's lines nearly always start as its last did.
    const u64 second = raw(stamp.time) / kNanosPerSecond;
    KnownStart& known =
        known_[(static_cast<u32>(raw(stamp.tid)) + 37 * raw(timed.counted_event->index)) %
               known_.size()];
    if (known.format != &format || known.batch != session_.batch_number() ||
        known.second != second || known.task.tid != stamp.tid || known.task.pid != stamp.pid ||
        known.cpu != stamp.cpu || known.comm != task.comm || task.tid != stamp.tid) [[unlikely]]
      return write_and_remember(known, format, timed, task, stamp);
    char* at = out_.start_writing(known.text.size());
    std::memcpy(at, known.text.data(), known.text.size());
    at += known.size;
    const auto nanos = static_cast<u32>(raw(stamp.time) - second * kNanosPerSecond);
    at = TextBuffer::write_digits(at, nanos / 1000, 6);
    if (options_.nanoseconds) at = TextBuffer::write_digits(at, nanos % 1000, 3);
    *at++ = ':';
    *at++ = ' ';
    out_.end_writing(at);
  }

 private:
  struct KnownStart {
    const EventFormat* format = nullptr;
    /// Names and formats may change from one batch to the next.
    u64 batch = 0;
    u64 second = 0;
    Task task;
    Cpu cpu{};
    CommId comm{};
    size_t size = 0;
    std::array<char, 64> text{};
  };

  void write_and_remember(KnownStart& known, const EventFormat& format, const TimedRecord& timed,
                          const TaskView& task, const Stamp& stamp);

  [[gnu::noinline]] void write_anew(const EventFormat& format, const TimedRecord& timed,
                                    const TaskView& task, const Stamp& stamp) {
    using enum ScriptField;
    const FieldSet fields = format.fields;
    if (fields.has_any({machine_pid, vcpu})) [[unlikely]]
      write_guest(fields, timed, task, stamp);
    if (fields.has(comm)) write_comm(format, task);
    if (fields.has_any({pid, tid})) write_ids(fields, stamp);
    if (fields.has(cpu)) write_cpu(stamp.cpu);
    if (fields.has_any({misc, tod})) [[unlikely]]
      write_misc_and_time_of_day(fields, timed, stamp);
    if (!fields.has(time)) return;
    options_.time_base == TimeBase::clock
        ? write_seconds(out_, raw(stamp.time), options_.nanoseconds)
        : out_.mark_time(stamp.time);
  }

  static constexpr size_t kCommWidth = 16;
  static constexpr size_t kNarrowCommWidth = 8;
  static constexpr size_t kIdWidth = 5;

  void write_comm(const EventFormat& format, const TaskView& task) {
    const size_t width = format.chained ? 0 : kCommWidth;
    const TaskHistory& history = session_.history();
    if (options_.latency_format) [[unlikely]] {
      write_narrow_comm(task);
    } else {
      task.comm != CommId::none ? out_.right(history.name(task.comm), width)
                                : out_.right(history.label(task.comm, task.tid), width);
    }
    out_.put(' ');
  }

  void write_ids(FieldSet fields, const Stamp& stamp) {
    out_.decimal(fields.has(ScriptField::pid) ? raw(stamp.pid) : raw(stamp.tid), kIdWidth);
    if (fields.has(ScriptField::pid) && fields.has(ScriptField::tid)) {
      out_.put('/');
      const size_t start = out_.size();
      out_.decimal(raw(stamp.tid));
      out_.pad_from(start, kIdWidth);
    }
    out_.put(' ');
  }

  void write_cpu(Cpu cpu) {
    if (options_.latency_format) [[unlikely]] {
      out_.decimal(raw(cpu), 3);
      return out_.put(' ');
    }
    out_.put('[');
    cpu == Cpu::any ? out_.put("-01") : out_.decimal(raw(cpu), 3, '0');
    out_.put("] ");
  }

  void write_narrow_comm(const TaskView& task);
  void write_guest(FieldSet fields, const TimedRecord& timed, const TaskView& task,
                   const Stamp& stamp);
  void write_misc_and_time_of_day(FieldSet fields, const TimedRecord& timed, const Stamp& stamp);

  MarkedText& out_;
  const Session& session_;
  const ScriptOptions& options_;
  TimeOfDayWriter times_of_day_;
  /// By a hash of the thread and the event.
  std::array<KnownStart, 512> known_;
};

}  // namespace reperf
