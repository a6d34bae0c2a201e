#include "output/script/script_text.h"

#include "base/formatted.h"
#include "format/records/data_source.h"
#include "output/script/sample_details.h"
#include "output/script/script_formats.h"
#include "output/text/record_text.h"
#include "output/text/worker_buffers.h"

namespace reperf {
namespace {

using enum ScriptField;

constexpr size_t kCommWidth = 16;
constexpr size_t kIdWidth = 5;
constexpr size_t kAddressWidth = 16;

/// Of these, the `addr` field is an address whose name is worth showing.
bool is_page_fault(const EventAttr& attr) {
  return attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) ||
         attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
         attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/// A jitdump's offsets are our own, and mean nothing to other tools.
u64 shown_offset(const Frame& frame) {
  return frame.binary->identity().kind == BinaryKind::jitdump ? raw(frame.address) : frame.offset;
}

/// The kernel's frames have their address as their offset.
u64 offset_in_binary(const Frame& frame) {
  const BinaryIdentity& binary = frame.binary->identity();
  return binary.kind == BinaryKind::kernel && binary.start <= frame.address
             ? frame.address - binary.start
             : shown_offset(frame);
}

/// The thread that a record is about, if it names one.
std::optional<Task> task_of(const Record& record) {
  const auto ids = [](const auto& decoded) { return Task{decoded.pid, decoded.tid}; };
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2: return ids(decode_mmap(record));
    case RecordType::comm: return ids(decode_comm(record));
    case RecordType::fork:
    case RecordType::exit: return ids(decode_task(record));
    default: return std::nullopt;
  }
}

/// Writes one run of records.
class ScriptWriter {
 public:
  ScriptWriter(SampleReader& reader, const ScriptOptions& options, const ScriptFormats& formats,
               TextBuffer& out)
      : session_(reader.session()),
        reader_(reader),
        options_(options),
        formats_(formats),
        out_(out) {}

  void write(std::span<const TimedRecord> records) {
    for (const TimedRecord& timed : records) {
      const Record record = session_.record(timed);
      if (record.type == RecordType::sample) [[likely]] {
        if (reader_.seek(timed) && reader_.is_wanted()) write_sample();
      } else if (shows(record.type)) {
        session_.guarded(timed, [&] { write_record(timed, record); });
      }
    }
  }

 private:
  [[nodiscard]] bool shows(RecordType type) const {
    switch (type) {
      case RecordType::mmap:
      case RecordType::mmap2: return options_.show_mmap_events;
      case RecordType::comm:
      case RecordType::fork:
      case RecordType::exit: return options_.show_task_events;
      case RecordType::context_switch:
      case RecordType::switch_cpu_wide: return options_.show_switch_events;
      case RecordType::namespaces: return options_.show_namespace_events;
      case RecordType::cgroup: return options_.show_cgroup_events;
      case RecordType::lost: return options_.show_lost_events;
      default: return false;
    }
  }

  void write_sample() {
    const EventFormat& format = formats_[reader_.event().index];
    const FieldSet fields = format.fields;
    if (fields.empty()) return;
    const EventAttr& attr = reader_.attr();
    const Sample& sample = reader_.whole();
    write_start(format, reader_.task(), sample);
    if (fields.has(period)) {
      out_.decimal(sample.period, 10);
      out_.put(' ');
    }
    if (fields.has(event)) out_.put(format.label);
    if (format.printer != nullptr && !sample.raw_data.empty())
      format.printer->write(out_, sample.raw_data, kernel_namer_);
    write_memory_access(fields, attr, sample);
    write_location(format, sample);
    if (fields.has(iregs))
      write_registers(out_, sample.interrupt_regs, attr.sample_regs_intr,
                      formats_.register_names());
    if (fields.has(uregs))
      write_registers(out_, sample.user_regs, attr.sample_regs_user, formats_.register_names());
    if (!sample.branches.empty()) write_branches(fields, sample);
    if (fields.has(phys_addr)) out_.hex(sample.phys_addr, kAddressWidth);
    if (fields.has(data_page_size)) write_page_size(sample.data_page_size);
    if (fields.has(code_page_size)) write_page_size(sample.code_page_size);
    out_.put('\n');
  }

  void write_record(const TimedRecord& timed, const Record& record) {
    const Stamp stamp = session_.recording().events.stamp_of(record);
    const Task about = task_of(record).value_or(Task{stamp.pid, stamp.tid});
    const TaskView task = session_.history().view(about.pid, about.tid, timed.moment);
    if (!options_.filter.cpus.empty() && !contains(options_.filter.cpus, stamp.cpu)) return;
    const std::string text = describe_record(record);
    write_start(formats_[timed.event->index], task, stamp);
    out_.put(text);
    out_.put('\n');
  }

  void write_start(const EventFormat& format, const TaskView& task, const Stamp& stamp) {
    const FieldSet fields = format.fields;
    if (fields.has(comm)) {
      const size_t width = format.chained ? 0 : kCommWidth;
      const TaskHistory& history = session_.history();
      task.comm != CommId::none ? out_.right(history.name(task.comm), width)
                                : out_.right(history.label(task.comm, task.tid), width);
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

  void write_memory_access(FieldSet fields, const EventAttr& attr, const Sample& sample) {
    if (fields.has(addr)) out_.hex(raw(sample.addr), kAddressWidth);
    if (fields.has(addr_sym)) {
      write_names({sym, symoff, dso}, reader_.data());
    } else if (fields.has(addr) && (fields.has(sym) || fields.has(dso)) && is_page_fault(attr)) {
      write_names(fields, reader_.data());
    }
    if (fields.has(data_src)) {
      out_.hex(sample.data_src, kAddressWidth);
      out_.put(' ');
      std::string& text = source_texts_[sample.data_src];
      if (text.empty()) text = describe_data_source(sample.data_src);
      out_.put(text);
    }
    if (!attr.samples(kWeightFields)) return;
    const Latencies latencies(attr, sample.weight);
    if (fields.has(weight)) out_.decimal(latencies.access, kAddressWidth);
    if (fields.has(ins_lat)) out_.decimal(latencies.instruction, kAddressWidth);
    if (fields.has(retire_lat)) out_.decimal(latencies.retirement, kAddressWidth);
  }

  void write_page_size(u64 bytes) {
    out_.put(' ');
    out_.put(page_size_name(bytes));
  }

  void write_location(const EventFormat& format, const Sample& sample) {
    if (format.chained) {
      out_.put('\n');
      const auto write_frame = [&](const Frame& frame) {
        if (options_.chains.expands(frame) || format.fields.has(srcline)) [[unlikely]] {
          write_with_sources(format.fields, frame);
          return;
        }
        write_chain_address(frame);
        write_names(format.fields, frame);
        out_.put('\n');
      };
      // The kernel leaves a guest's chain empty, without even the sampled address.
      if (is_guest(sample.mode) && sample.callchain.empty()) write_frame(reader_.named_self());
      reader_.for_each_frame(write_frame);
    } else if (format.fields.has(ip)) {
      const Frame& frame = reader_.self();
      out_.put(' ');
      out_.hex(raw(sample.ip), kAddressWidth);
      write_names(format.fields, frame);
      if (format.fields.has(srcline)) write_source_line(frame, reader_.sources_of(frame));
    }
  }

  /// In chains, perf gives user code as offsets in its binary.
  void write_chain_address(const Frame& frame) {
    out_.put('\t');
    out_.hex(
        frame.binary->identity().mode == CpuMode::user ? shown_offset(frame) : raw(frame.address),
        kAddressWidth);
  }

  void write_with_sources(FieldSet fields, const Frame& frame) {
    std::span<const SourceFrame> sources = reader_.sources_of(frame);
    for (; sources.size() > 1 && options_.chains.expands(frame); sources = sources.subspan(1)) {
      write_chain_address(frame);
      if (fields.has(sym)) {
        out_.put(' ');
        write_function(out_, sources[0].function, frame, fields.has(symoff));
      }
      if (fields.has(srcline)) write_source_line(frame, sources);
      out_.put(" (inlined)\n");
    }
    write_chain_address(frame);
    write_names(fields, frame);
    if (fields.has(srcline)) write_source_line(frame, sources);
    out_.put('\n');
  }

  void write_source_line(const Frame& frame, std::span<const SourceFrame> sources) {
    if (!sources.empty() && !sources[0].file.empty()) {
      out_.put(formatted("\n  {}:{}", frame.binary->shown_path(sources[0].file), sources[0].line));
    } else if (frame.binary->identity().kind != BinaryKind::unknown) {
      out_.put(formatted("\n  {}[{:x}]", frame.binary->short_name(), shown_offset(frame)));
    }
  }

  /// As in perf, only the first of the three forms that is asked for shows.
  void write_branches(FieldSet fields, const Sample& sample) {
    const ScriptField form = fields.has(brstack)      ? brstack
                             : fields.has(brstacksym) ? brstacksym
                                                      : brstackoff;
    if (!fields.has(form)) return;
    const bool resolves = form != brstack || fields.has(dso);
    // perf puts no space before a name, which then runs into the field before it.
    if (form == brstacksym && out_.size() > 0 && out_.text().back() > ' ') out_.put(' ');
    for (size_t index = 0; index < count_branches(sample); ++index) {
      reader_.seek_branch(index);
      const Branch& branch = reader_.branch();
      if (form != brstacksym) out_.put(' ');
      write_branch_end(form, fields, resolves ? reader_.branch_source() : Frame{branch.from});
      write_branch_end(form, fields, resolves ? reader_.branch_target() : Frame{branch.to});
      write_branch_flags(out_, branch.flags);
      out_.put(' ');
    }
  }

  void write_branch_end(ScriptField form, FieldSet fields, const Frame& frame) {
    if (form != brstacksym) {
      out_.put("0x");
      out_.hex(form == brstack ? raw(frame.address) : offset_in_binary(frame));
    } else {
      frame.named() ? write_function(out_, frame.name(), frame, true) : out_.put("[unknown]");
    }
    if (fields.has(dso)) write_binary(frame);
    out_.put('/');
  }

  void write_names(FieldSet fields, const Frame& frame) {
    if (fields.has(sym)) {
      out_.put(' ');
      frame.named() ? write_function(out_, frame.name(), frame, fields.has(symoff))
                    : out_.put("[unknown]");
    }
    if (fields.has(dso)) {
      out_.put(' ');
      write_binary(frame);
    }
  }

  static void write_function(TextBuffer& out, std::string_view name, const Frame& frame,
                             bool with_offset) {
    out.put(name);
    if (!with_offset) return;
    out.put("+0x");
    out.hex(frame.symbol_offset);
  }

  void write_binary(const Frame& frame) {
    out_.put('(');
    out_.put(frame.binary->long_name());
    out_.put(')');
  }

  const Session& session_;
  SampleReader& reader_;
  const ScriptOptions& options_;
  const ScriptFormats& formats_;

  TextBuffer& out_;
  /// A processor reports few distinct data sources.
  absl::flat_hash_map<u64, std::string> source_texts_;
  KernelNamer kernel_namer_ = [this](TextBuffer& out, Address address, bool with_offset) {
    const Frame frame = reader_.resolver().resolve(CpuMode::kernel, address);
    if (frame.named()) write_function(out, frame.name(), frame, with_offset);
    return frame.named();
  };
};

}  // namespace

bool ScriptOptions::shows_field(ScriptField field, const EventList& events) const {
  return std::any_of(events.begin(), events.end(), [&](const RecordedEvent& recorded) {
    return fields.fields_for(recorded).has(field);
  });
}

bool ScriptOptions::needs_symbols(const EventList& events) const {
  return !filter.symbols.empty() ||
         std::ranges::any_of(std::array{sym, srcline, addr_sym, brstacksym},
                             [&](ScriptField field) { return shows_field(field, events); });
}

void write_script(const Sink& sink, Session& session, const ScriptOptions& options) {
  const Recording& recording = session.recording();
  SampleReaders readers(session, options.filter, options.chains);
  WorkerBuffers buffers(session.jobs());
  ScriptFormats formats;
  bool names = false;
  const auto prepare = [&] {
    formats.update(recording, options.fields, options.call_chains);
    // A tracepoint's text may name kernel functions.
    names = options.needs_symbols(recording.events) || options.shows_field(trace, recording.events);
  };
  const auto visit = [&](std::span<const TimedRecord> records, unsigned worker) {
    readers[worker].start_run(names ? Naming::at_once : Naming::none);
    ScriptWriter(readers[worker], options, formats, buffers[worker]).write(records);
  };
  session.visit_in_time_order({.prepare = prepare,
                               .visit = visit,
                               .finish = [&](unsigned worker) { buffers[worker].flush_to(sink); },
                               .keeps_stamps_of_losses = true});
}

}  // namespace reperf
