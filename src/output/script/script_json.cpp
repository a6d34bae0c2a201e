#include "output/script/script_json.h"

#include "base/formatted.h"
#include "format/tracepoints/tracing_data.h"
#include "output/text/json.h"
#include "output/text/worker_buffers.h"

namespace reperf {
namespace {

void write_frame_json(JsonWriter& json, const Frame& frame, const SourceFrame& source) {
  // As text, since JSON's numbers do not hold 64 bits.
  json.key("ip").value(formatted("{:#x}", raw(frame.address)));
  json.key("mode").value(cpu_mode_name(frame.binary->identity().mode));
  json.key("dso").value(frame.binary->long_name());
  frame.named() ? json.key("symbol").value(source.function.empty() ? frame.name() : source.function)
                : json.key("symbol").verbatim("null");
  json.key("offset").value(frame.symbol_offset);
  if (!source.function.empty()) json.key("inlined").value(true);
  if (source.file.empty()) return;
  json.key("file").value(source.file);
  json.key("line").value(source.line);
}

void write_number_json(JsonWriter& json, const TraceField& field, u64 value, size_t size) {
  const size_t spare = 64 - 8 * std::clamp<size_t>(size, 1, 8);
  field.is_signed ? json.value(static_cast<i64>(value << spare) >> spare) : json.value(value);
}

void write_fields_json(JsonWriter& json, const TracepointFormat& format, Bytes data,
                       ByteOrder order) {
  for (const TraceField& field : format.fields) {
    if (field.name.starts_with("common_")) continue;
    json.key(field.name);
    const Bytes bytes = field.bytes_in(data, order);
    if (field.is_text()) {
      json.value(until_nul(bytes));
    } else if (field.storage == TraceField::Storage::scalar) {
      write_number_json(json, field, field.number_in(data, order), field.size);
    } else {
      json.array([&] {
        for (size_t at = 0; field.element_size > 0 && at + field.element_size <= bytes.size();
             at += field.element_size)
          write_number_json(json, field,
                            load_unsigned(bytes.subspan(at), field.element_size, order),
                            field.element_size);
      });
    }
  }
}

}  // namespace

void write_script_json(const Sink& sink, Session& session, const ScriptOptions& options) {
  const TracepointCatalog tracepoints(session.recording().features.tracing_data);

  WorkerBuffers buffers(session.jobs());
  const auto write = [&](SampleReader& reader, unsigned worker) {
    const Sample& sample = reader.whole();
    const EventAttr& attr = reader.event().attr;
    JsonWriter json(buffers[worker]);
    json.object([&] {
      json.key("event").value(reader.event().name);
      json.key("comm").value(reader.comm());
      json.key("pid").value(raw(sample.pid));
      json.key("tid").value(raw(sample.tid));
      if (attr.samples(PERF_SAMPLE_CPU)) json.key("cpu").value(raw(sample.cpu));
      if (attr.samples(PERF_SAMPLE_TIME)) json.key("time_ns").value(raw(sample.time));
      json.key("period").value(sample.period);
      write_frame_json(json, reader.self(), {});
      if (attr.samples(PERF_SAMPLE_ADDR))
        json.key("addr").value(formatted("{:#x}", raw(sample.addr)));
      json.key("callchain").array([&] {
        if (!options.call_chains) return;
        reader.for_each_function([&](const Frame& frame, const SourceFrame& source) {
          json.object([&] { write_frame_json(json, frame, source); });
        });
      });
      if (const TracepointFormat* format =
              attr.type == PERF_TYPE_TRACEPOINT ? tracepoints.find(attr.config) : nullptr)
        json.key("fields").object([&] {
          write_fields_json(json, *format, sample.raw_data, session.recording().header.order);
        });
    });
    buffers[worker].put('\n');
  };
  read_in_time_order(session, options.filter, options.chains, write,
                     [&](unsigned worker) { buffers[worker].flush_to(sink); });
}

}  // namespace reperf
