#include "output/script/data_json.h"

#include "base/strings/formatted.h"
#include "format/tracepoints/tracepoint_text.h"
#include "output/script/fields/time_text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

/// Writes JSON with each member on a line of its own, indented by tabs.
class IndentedJson {
 public:
  /// It starts at `depth`, after an earlier member unless that is 0.
  IndentedJson(TextBuffer& out, size_t depth) : out_(out), depth_(depth), first_(depth == 0) {}

  /// These take an empty key inside an array.
  template <class Value>
  void add(std::string_view key, const Value& value) {
    start(key);
    JsonWriter(out_).value(value);
  }
  void add_hex(std::string_view key, u64 value) {
    start(key);
    out_.put("\"0x");
    out_.hex(value);
    out_.put('"');
  }
  void open(std::string_view key, char bracket) {
    if (depth_ > 0) start(key);
    out_.put(bracket);
    ++depth_;
    first_ = true;
  }
  void close(char bracket) {
    out_.put('\n');
    out_.repeat('\t', --depth_);
    out_.put(bracket);
    first_ = false;
  }

 private:
  void start(std::string_view key) {
    out_.put(std::exchange(first_, false) ? "\n" : ",\n");
    out_.repeat('\t', depth_);
    if (key.empty()) return;
    JsonWriter(out_).value(key);
    out_.put(": ");
  }

  TextBuffer& out_;
  size_t depth_;
  bool first_;
};

std::string utc_text(std::time_t time) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (::gmtime_r(&time, &parts) == nullptr) return {};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

void write_data_headers(IndentedJson& json, const Recording& recording) {
  const Features& features = recording.features;
  const Section& data = recording.header.data;
  json.open("headers", '{');
  json.add("header-version", recording.header.old_magic ? 0 : 1);
  json.add("captured-on", utc_text(recording.modified.tv_sec));
  json.add("data-offset", raw(data.offset));
  json.add("data-size", data.size);
  json.add("feat-offset", raw(data.end()));
  json.add("hostname", features.hostname);
  json.add("os-release", features.os_release);
  json.add("arch", features.arch);
  json.add("cpu-desc", features.cpu_description);
  json.add("cpuid", features.cpu_id);
  json.add("nrcpus-online", features.cpus_online);
  json.add("nrcpus-avail", features.cpus_available);
  if (features.has(Feature::clock_data)) {
    json.add("clockid", features.clock_reference.clock);
    json.add("clock-time", raw(features.clock_reference.time));
    json.add("real-time", features.clock_reference.wall_nanos);
  }
  json.add("perf-version", features.version);
  json.open("cmdline", '[');
  for (const std::string& word : features.command_line) json.add("", word);
  json.close(']');
  json.close('}');
}

/// Writes one worker's samples and other records, each after a comma.
class alignas(64) DataWriter {
 public:
  DataWriter(SampleReader& reader, const DataJsonOptions& options,
             const TracepointCatalog& tracepoints)
      : reader_(reader),
        recording_(reader.session().recording()),
        options_(options),
        tracepoints_(tracepoints) {}

  TextBuffer& samples() { return samples_; }
  TextBuffer& records() { return records_; }
  u64 take_count() { return std::exchange(count_, 0); }

  void write(std::span<const TimedRecord> run) {
    const Session& session = reader_.session();
    const auto is_sampled = [](const RecordedEvent& event) { return !event.attr.is_dummy(); };
    names_events_ =
        std::count_if(recording_.events.begin(), recording_.events.end(), is_sampled) > 1;
    reader_.start_run(Naming::at_once);
    for (const TimedRecord& timed : run) {
      const Record record = session.record(timed);
      if (record.type == RecordType::sample) {
        if (reader_.seek(timed) && reader_.is_wanted()) write_sample();
      } else if (options_.all_records) {
        session.guarded(timed, [&] { write_record(record); });
      }
    }
  }

 private:
  [[nodiscard]] u64 shown(Timestamp time) const {
    return options_.time_of_day && time != Timestamp{}
               ? wall_time(recording_.features.clock_reference, time)
               : raw(time);
  }

  void write_sample() {
    const Sample& sample = reader_.whole();
    ++count_;
    IndentedJson json(samples_, 2);
    json.open("", '{');
    json.add("timestamp", shown(sample.time));
    json.add("pid", raw(sample.pid));
    json.add("tid", raw(sample.tid));
    if (reader_.attr().samples(PERF_SAMPLE_CPU)) json.add("cpu", raw(sample.cpu));
    json.add("comm", reader_.comm());
    if (names_events_) json.add("event", reader_.event().name);
    json.open("callchain", '[');
    bool has_frames = false;
    const auto write_frame = [&](const Frame& frame) {
      has_frames = true;
      json.open("", '{');
      json.add_hex("ip", raw(frame.address));
      if (frame.named()) {
        json.add("symbol", frame.name());
        json.add("dso", frame.binary->short_name());
      }
      json.close('}');
    };
    reader_.for_each_frame(write_frame);
    if (!has_frames) write_frame(reader_.named_self());
    json.close(']');
    write_tracepoint(json, sample.raw_data);
    json.close('}');
  }

  void write_tracepoint(IndentedJson& json, Bytes data) {
    const TracepointFormat* format = tracepoints_.of_event(reader_.event().attr);
    if (format == nullptr || data.empty()) return;
    const TracepointPrinter& printer =
        printers_.try_emplace(format->id, tracepoints_, *format, recording_.header.order)
            .first->second;
    for (const TraceField& field : format->fields) {
      if (field.name.starts_with("common_") || field.name.empty()) continue;
      value_.truncate(0);
      printer.write_raw_field(value_, field, data);
      // Of two members with one name, parsers would keep only one.
      is_one_of(field.name, "timestamp pid tid cpu comm event callchain")
          ? json.add("field_" + field.name, value_.text())
          : json.add(field.name, value_.text());
    }
  }

  void write_record(const Record& record) {
    const Stamp stamp = recording_.events.stamp_of(record);
    if (!options_.filter.covers(stamp)) return;
    IndentedJson json(records_, 2);
    const auto start = [&](const auto& decoded) {
      json.open("", '{');
      json.add("timestamp", shown(stamp.time));
      json.add("type", record_type_name(record.type));
      json.add("pid", raw(decoded.pid));
      json.add("tid", raw(decoded.tid));
    };
    if (record.type == RecordType::comm) {
      const CommRecord comm = decode_comm(record);
      start(comm);
      json.add("comm", comm.name);
      json.add("exec", comm.exec);
    } else if (record.type == RecordType::fork || record.type == RecordType::exit) {
      const TaskRecord task = decode_task(record);
      start(task);
      json.add("ppid", raw(task.parent_pid));
      json.add("ptid", raw(task.parent_tid));
    } else if (record.type == RecordType::mmap || record.type == RecordType::mmap2) {
      const MmapRecord mmap = decode_mmap(record);
      start(mmap);
      json.add_hex("start", raw(mmap.start));
      json.add_hex("len", mmap.length);
      json.add_hex("pgoff", raw(mmap.offset));
      json.add("filename", mmap.path);
    } else {
      return;
    }
    json.close('}');
  }

  SampleReader& reader_;
  const Recording& recording_;
  const DataJsonOptions& options_;
  const TracepointCatalog& tracepoints_;
  std::map<u64, TracepointPrinter> printers_;
  bool names_events_ = false;
  u64 count_ = 0;
  TextBuffer samples_;
  TextBuffer records_;
  TextBuffer value_;
};

}  // namespace

u64 write_data_json(const Sink& sink, Session& session, const DataJsonOptions& options) {
  if (options.time_of_day) wall_clock_of(session.recording());
  const TracepointCatalog tracepoints(session.recording().features.tracing_data);
  SampleReaders readers(session, options.filter, options.chains);
  std::deque<DataWriter> writers;
  for (unsigned worker = 0; worker < session.jobs(); ++worker)
    writers.emplace_back(readers[worker], options, tracepoints);

  TextBuffer out;
  IndentedJson json(out, 0);
  json.open("", '{');
  json.add("linux-perf-json-version", 1);
  write_data_headers(json, session.recording());
  json.open("samples", '[');
  out.flush_to(sink);

  u64 count = 0;
  std::string records;
  const auto finish = [&](unsigned worker) {
    DataWriter& writer = writers[worker];
    writer.samples().flush_to(
        [&](std::string_view text) { sink(text.substr(count == 0 ? 1 : 0)); });
    count += writer.take_count();
    writer.records().flush_to([&](std::string_view text) { records += text; });
  };
  session.visit_in_time_order({.prepare = [] {},
                               .visit = [&](std::span<const TimedRecord> run,
                                            unsigned worker) { writers[worker].write(run); },
                               .finish = finish});

  json.close(']');
  if (options.all_records) {
    json.open("records", '[');
    out.put(std::string_view(records).substr(records.empty() ? 0 : 1));
    json.close(']');
  }
  json.close('}');
  out.put('\n');
  out.flush_to(sink);
  return count;
}

}  // namespace reperf
