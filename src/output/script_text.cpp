#include "output/script_text.h"

#include <deque>

#include "output/record_text.h"

namespace reperf {
namespace {

using enum ScriptField;

constexpr size_t kCommWidth = 16;
constexpr size_t kIdWidth = 5;
constexpr size_t kAddressWidth = 16;

/// How one event's samples are shown, worked out once.
struct EventFormat {
  FieldSet fields;
  /// Whether the call chain follows, a frame on each line.
  bool chained = false;
  /// The name, aligned with the other events' names.
  std::string label;
};

std::vector<EventFormat> make_formats(const EventList& events, const ScriptOptions& options) {
  size_t widest = 0;
  for (const RecordedEvent& recorded : events) widest = std::max(widest, recorded.name.size());
  std::vector<EventFormat> formats;
  for (const RecordedEvent& recorded : events) {
    const FieldSet fields = options.fields.fields_for(recorded);
    formats.push_back(
        {fields,
         fields.has(ip) && options.call_chains && recorded.attr.samples(PERF_SAMPLE_CALLCHAIN),
         std::string(widest - recorded.name.size(), ' ') + recorded.name + ": "});
  }
  return formats;
}

/// One worker's share of the text.
class alignas(64) ScriptWriter {
 public:
  ScriptWriter(const Session& session, const ScriptOptions& options,
               const std::vector<EventFormat>& formats)
      : session_(session),
        options_(options),
        formats_(formats),
        matcher_(options.filter, session.timeline()),
        names_(options.needs_symbols(session.recording().events)) {}

  void write(std::span<const TimedRecord> records) {
    Resolver resolver(session_.timeline(), session_.binaries(), names_);
    Sample sample;
    for (const TimedRecord& timed : records) {
      const Record record = session_.record(timed);
      if (record.type == RecordType::sample) [[likely]] {
        timed.event->layout.decode_head(record, sample);
        if (options_.filter.covers(sample)) write_sample(timed, sample, resolver);
      } else if (shows(record.type)) {
        write_record(timed, record, resolver);
      }
    }
  }

  void flush_to(const Sink& sink) { out_.flush_to(sink); }

 private:
  [[nodiscard]] bool shows(RecordType type) const {
    switch (type) {
      case RecordType::mmap:
      case RecordType::mmap2: return options_.show_mmap_events;
      case RecordType::comm:
      case RecordType::fork:
      case RecordType::exit: return options_.show_task_events;
      default: return false;
    }
  }

  void write_sample(const TimedRecord& timed, Sample& sample, Resolver& resolver) {
    const EventFormat& format = formats_[raw(timed.event->index)];
    const TaskView& task = resolver.enter(sample.pid, sample.tid, timed.moment);
    if (format.fields.empty() || !matcher_.accepts(task)) return;
    if (options_.filter.selects_places()) {
      const Frame self = resolver.resolve(sample.mode, sample.ip);
      if (!matcher_.accepts(*self.binary, self.symbol)) return;
    }
    session_.decode_tail(timed, sample);

    write_start(format, task, sample);
    if (format.fields.has(period)) {
      out_.decimal(sample.period, 10);
      out_.put(' ');
    }
    if (format.fields.has(event)) out_.put(format.label);
    if (format.chained) {
      out_.put('\n');
      resolver.for_each_frame(sample, options_.max_stack, [&](const Frame& frame) {
        // In chains, perf gives user code as offsets in its binary.
        out_.put('\t');
        write_frame(
            format.fields, frame,
            frame.binary->identity().mode == CpuMode::user ? frame.offset : raw(frame.address));
        out_.put('\n');
      });
    } else if (format.fields.has(ip)) {
      out_.put(' ');
      write_frame(format.fields, resolver.resolve(sample.mode, sample.ip), raw(sample.ip));
    }
    out_.put('\n');
  }

  void write_record(const TimedRecord& timed, const Record& record, Resolver& resolver) {
    const Stamp stamp = session_.recording().events.stamp_of(record);
    // These records name their task themselves, first the process and then, two or three words on,
    // the thread.
    const bool is_task = record.type == RecordType::fork || record.type == RecordType::exit;
    ByteCursor in = record.cursor();
    const auto own_pid = in.read<Pid>();
    if (is_task) in.skip(sizeof(Pid));
    const TaskView& task = resolver.enter(own_pid, in.read<Tid>(), timed.moment);
    if (!options_.filter.cpus.empty() && !contains(options_.filter.cpus, stamp.cpu)) return;
    write_start(formats_[raw(timed.event->index)], task, stamp);
    out_.put(describe_record(record));
    out_.put('\n');
  }

  void write_start(const EventFormat& format, const TaskView& task, const Stamp& stamp) {
    const FieldSet fields = format.fields;
    if (fields.has(comm)) {
      const size_t width = format.chained ? 0 : kCommWidth;
      const Timeline& timeline = session_.timeline();
      task.comm != CommId::none ? out_.right(timeline.name(task.comm), width)
                                : out_.right(timeline.label(task.comm, task.tid), width);
      out_.put(' ');
    }
    if (fields.has(pid) || fields.has(tid)) {
      out_.decimal(fields.has(pid) ? raw(stamp.pid) : raw(stamp.tid), kIdWidth);
      if (fields.has(pid) && fields.has(tid)) {
        out_.put('/');
        const size_t start = out_.size();
        out_.decimal(raw(stamp.tid));
        out_.pad_from(start, kIdWidth);
      }
      out_.put(' ');
    }
    if (fields.has(cpu)) {
      out_.put('[');
      stamp.cpu == Cpu::any ? out_.put("-01") : out_.decimal(raw(stamp.cpu), 3, '0');
      out_.put("] ");
    }
    if (fields.has(time)) {
      const u64 nanos = raw(stamp.time) % kNanosPerSecond;
      out_.decimal(raw(stamp.time) / kNanosPerSecond, 5);
      out_.put('.');
      options_.nanoseconds ? out_.decimal(nanos, 9, '0') : out_.decimal(nanos / 1000, 6, '0');
      out_.put(": ");
    }
  }

  void write_frame(FieldSet fields, const Frame& frame, u64 shown_address) {
    out_.hex(shown_address, kAddressWidth);
    if (fields.has(sym)) {
      out_.put(' ');
      out_.put(frame.named() ? frame.name() : "[unknown]");
      if (frame.named() && fields.has(symoff)) {
        out_.put("+0x");
        out_.hex(frame.symbol_offset);
      }
    }
    if (fields.has(dso)) {
      out_.put(" (");
      out_.put(frame.binary->long_name());
      out_.put(')');
    }
  }

  const Session& session_;
  const ScriptOptions& options_;
  const std::vector<EventFormat>& formats_;
  FilterMatcher matcher_;
  bool names_;
  TextBuffer out_;
};

}  // namespace

bool ScriptOptions::needs_symbols(const EventList& events) const {
  return !filter.symbols.empty() ||
         std::any_of(events.begin(), events.end(), [&](const RecordedEvent& recorded) {
           return fields.fields_for(recorded).has(sym);
         });
}

void write_script(const Sink& sink, Session& session, const ScriptOptions& options) {
  options.filter.check_against(session.recording());
  const std::vector<EventFormat> formats = make_formats(session.recording().events, options);
  std::deque<ScriptWriter> writers;
  for (unsigned worker = 0; worker < session.jobs(); ++worker)
    writers.emplace_back(session, options, formats);
  session.visit_in_order([&](std::span<const TimedRecord> records,
                             unsigned worker) { writers[worker].write(records); },
                         [&](unsigned worker) { writers[worker].flush_to(sink); });
}

}  // namespace reperf
