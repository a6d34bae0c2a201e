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

 private:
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
};

}  // namespace reperf
