#include "output/syscalls/trace_parts.h"

#include <fnmatch.h>
#include "base/strings/formatted.h"
#include "reading/samples/kernel_namer.h"
#include "reading/session/session.h"

namespace reperf {
namespace {

constexpr size_t kChainIndent = 39;
/// Keeps a run's text within the 32 bits of its offsets, whatever a file holds.
constexpr size_t kMostRunText = 1024 * kMiB;
constexpr size_t kMostShownElements = 16;

void write_field_number(TextBuffer& out, const TraceField& field, Bytes bytes, ByteOrder order) {
  const u64 value = load_unsigned(bytes, field.element_size, order);
  const u32 unused_bits = 64 - 8 * std::clamp(field.element_size, 1U, 8U);
  if (field.type.find('*') != std::string::npos) return out.put(prefixed_hex(value));
  field.is_signed ? out.decimal(static_cast<i64>(value << unused_bits) >> unused_bits)
                  : out.decimal(value);
}

void write_field(TextBuffer& out, const TraceField& field, Bytes data, ByteOrder order) {
  const Bytes bytes = field.bytes_in(data, order);
  if (field.storage == TraceField::Storage::scalar)
    return write_field_number(out, field, bytes, order);
  if (field.is_text()) return write_quoted(out, until_nul(bytes));
  const size_t count = field.element_size == 0 ? 0 : bytes.size() / field.element_size;
  out.put('[');
  for (size_t index = 0; index < std::min(count, kMostShownElements); ++index) {
    if (index > 0) out.put(", ");
    write_field_number(out, field, bytes.subspan(index * field.element_size), order);
  }
  out.put(count > kMostShownElements ? ", ...]" : "]");
}

/// As in perf, numbers that are 0 are left out. A call's number only repeats the tracepoint's name.
bool is_field_shown(const TraceField& field, Bytes data, ByteOrder order) {
  if (field.name.starts_with("common_") || field.name == "__syscall_nr") return false;
  return field.storage != TraceField::Storage::scalar ||
         load_unsigned(field.bytes_in(data, order), field.element_size, order) != 0;
}

void write_place_in_function(TextBuffer& out, const Frame& frame) {
  out.put(frame.named() ? formatted("{}+{:#x}", frame.name(), frame.symbol_offset)
                        : prefixed_hex(frame.offset));
}

/// As in "minfault [main+0x10] => /bin/ls@0x5000 (d.)". The last two letters say whether the
/// address is in a known mapping, and whether the kernel or the program touched it.
void write_fault(TextBuffer& out, const CallEvent& fault, SampleReader& reader) {
  out.put(fault.kind == CallEvent::Kind::major_fault ? "majfault [" : "minfault [");
  write_place_in_function(out, reader.named_self());
  out.put("] => ");
  const Frame& data = reader.data();
  const bool is_mapped = data.binary->identity().kind != BinaryKind::unknown;
  if (is_mapped) out.put(data.binary->long_name() + '@');
  write_place_in_function(out, data);
  out.put(
      formatted(" ({}{})", is_mapped ? 'd' : '?', reader.head().mode == CpuMode::user ? '.' : 'k'));
}

}  // namespace

TracePartWriter::TracePartWriter(const Session& session, const SyscallCatalog& catalog,
                                 const CallText& text, const CallFilter& filter,
                                 const TraceStyle& style)
    : session_(session),
      catalog_(catalog),
      text_(text),
      filter_(filter),
      style_(style),
      tracepoints_(session.recording().features.tracing_data) {
  std::vector<std::string> missing = style.tracepoints;
  for (const RecordedEvent& event : session.recording().events) {
    const TracepointFormat* format = tracepoints_.of_samples(event.attr);
    const std::string name = format != nullptr ? format->full_name() : "";
    const bool serves_calls = name == kExecTracepoint || name == kNewTaskTracepoint ||
                              name.starts_with(kPathTracepoint) ||
                              (name == kRuntimeTracepoint && style.hides_runtimes);
    const auto matches = [&](const std::string& pattern) {
      return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    const bool is_named = std::ranges::any_of(style.tracepoints, matches);
    std::erase_if(missing, matches);
    shown_.push_back(is_named || (style.shows_all_tracepoints && !serves_calls) ? format : nullptr);
    if (style.uses_print_formats && shown_.back() != nullptr)
      printers_.try_emplace(event.index, tracepoints_, *format, session.recording().header.order);
  }
  if (!missing.empty() && !style.shows_all_tracepoints)
    throw Error(formatted("'{}' has no tracepoint '{}'", printable(session.recording().name),
                          printable(missing[0])),
                "'reperf evlist' shows what was recorded.");
}

void TracePartWriter::write(std::span<const TimedRecord> records, const CallRun& run,
                            SampleReader* reader, TraceParts& parts) const {
  using enum CallEvent::Kind;
  TextBuffer& out = parts.text;
  out.truncate(0);
  parts.of_event.resize(run.events.size());
  if (reader != nullptr) reader->start_run(Naming::at_once);
  TraceParts::Part* part = parts.of_event.data();
  for (const CallEvent& event : run.events) {
    if (out.size() > kMostRunText)
      throw Error("a stretch of the trace would exceed 1 GiB of text",
                  "Use a lower --max-stack, or -s.");
    part->start = static_cast<u32>(out.size());
    if (event.kind == entry || event.kind == exit) {
      const Syscall& call = catalog_.find(event.number, event.is_32_bit);
      if (filter_.calls.has(call) && filter_.shows(event.task))
        event.kind == entry ? text_.write_call(out, call, event.number, run.arguments[event.value])
                            : text_.write_result(out, call, {call, event.value});
    } else if (event.kind == other && filter_.shows(event.task)) {
      write_tracepoint(out, records[event.record], reader);
    } else if (event.is_fault() && filter_.shows(event.task) && reader != nullptr &&
               reader->seek(records[event.record])) {
      write_fault(out, event, *reader);
    }
    part->chain_start = static_cast<u32>(out.size());
    const bool has_chain =
        reader != nullptr && part->chain_start > part->start && reader->seek(records[event.record]);
    part->frames = has_chain ? write_chain(out, *reader) : 0;
    part++->end = static_cast<u32>(out.size());
  }
}

void TracePartWriter::write_tracepoint(TextBuffer& out, const TimedRecord& timed,
                                       SampleReader* reader) const {
  const TracepointFormat* format = shown_[raw(timed.event->index)];
  if (format == nullptr) return;
  const Record record = session_.record(timed);
  out.put_printable(format->system);
  out.put(':');
  out.put_printable(format->name);
  out.put('(');
  if (const auto printer = printers_.find(timed.event->index);
      printer != printers_.end() && reader != nullptr && reader->seek(timed)) {
    printer->second.write(out, timed.event->layout.raw_data_of(record), kernel_namer_for(*reader));
    return out.put(')');
  }
  const size_t start = out.size();
  const Bytes data = timed.event->layout.raw_data_of(record);
  for (const TraceField& field : format->fields) {
    if (!is_field_shown(field, data, record.order)) continue;
    if (out.size() > start) out.put(", ");
    out.put_printable(field.name);
    out.put(": ");
    write_field(out, field, data, record.order);
  }
  out.put(')');
}

u32 TracePartWriter::write_chain(TextBuffer& out, SampleReader& reader) const {
  u32 frames = 0;
  // Every call takes the same way into the kernel.
  const bool kernel_frames =
      style_.kernel_frames || !reader.event().name.starts_with("raw_syscalls:");
  reader.for_each_function([&](const Frame& frame, const SourceFrame& source) {
    if (frame.binary->identity().mode != CpuMode::user && !kernel_frames) return;
    if (frames == style_.most_frames) return;
    ++frames;
    out.repeat(' ', kChainIndent);
    if (!source.function.empty()) {
      out.put(source.function);
      return out.put(" (inlined)\n");
    }
    frame.named() ? out.put(frame.name()) : out.put(formatted("[{:#x}]", frame.offset));
    out.put(" (");
    out.put(frame.binary->long_name());
    out.put(")\n");
  });
  return frames;
}

}  // namespace reperf
