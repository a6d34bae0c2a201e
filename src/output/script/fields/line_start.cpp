#include "output/script/fields/line_start.h"

#include "output/script/fields/sample_details.h"
#include "output/text/characters.h"
#include "reading/samples/guest_origin.h"

namespace reperf {

void LineStartWriter::write_and_remember(KnownStart& known, const EventFormat& format,
                                         const TimedRecord& timed, const TaskView& task,
                                         const Stamp& stamp) {
  const size_t start = out_.size();
  write_anew(format, timed, task, stamp);
  const std::string_view text = out_.text().substr(start);
  const size_t size = text.rfind('.') + 1;
  if (size > known.text.size() || task.tid != stamp.tid) return;
  known = {&format,
           session_.batch_number(),
           raw(stamp.time) / kNanosPerSecond,
           {stamp.pid, stamp.tid},
           stamp.cpu,
           task.comm,
           size};
  text.copy(known.text.data(), size);
}

void LineStartWriter::write_narrow_comm(const TaskView& task) {
  const std::string name = session_.history().label(task.comm, task.tid);
  out_.right(cut_to_bytes(name, kNarrowCommWidth), kNarrowCommWidth);
}

void LineStartWriter::write_guest(FieldSet fields, const TimedRecord& timed, const TaskView& task,
                                  const Stamp& stamp) {
  const CpuMode mode = session_.record(timed).mode();
  const GuestOrigin origin = origin_of(
      session_, stamp, is_guest_sample(mode, timed.event->attr) ? mode : CpuMode::kernel, task);
  if (origin.monitor != Pid::none && fields.has(ScriptField::machine_pid)) {
    out_.put("VM:");
    out_.decimal(raw(origin.monitor), kIdWidth);
    out_.put(' ');
  }
  if (origin.vcpu && fields.has(ScriptField::vcpu)) {
    out_.put("VCPU:");
    out_.decimal(raw(*origin.vcpu), 3, '0');
    out_.put(' ');
  }
}

void LineStartWriter::write_misc_and_time_of_day(FieldSet fields, const TimedRecord& timed,
                                                 const Stamp& stamp) {
  if (fields.has(ScriptField::misc)) write_misc(out_, session_.record(timed));
  if (fields.has(ScriptField::tod)) {
    times_of_day_.write(out_, wall_time(session_.recording().features.clock_reference, stamp.time),
                        options_.nanoseconds);
  }
}

}  // namespace reperf
