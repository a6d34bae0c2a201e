#include "output/script/script_json.h"

#include "base/strings/formatted.h"
#include "format/files/features/branch_counters.h"
#include "format/records/samples/data_source.h"
#include "format/tracepoints/tracing_data.h"
#include "output/text/json.h"
#include "output/text/worker_buffers.h"
#include "reading/samples/guest_origin.h"

namespace reperf {
namespace {

/// As text, since JSON's numbers do not hold 64 bits.
void write_hex_json(JsonWriter& json, std::string_view name, u64 value) {
  json.key(name).value(formatted("{:#x}", value));
}

void write_names_json(JsonWriter& json, const Frame& frame, const SourceFrame& source) {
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

void write_frame_json(JsonWriter& json, const Frame& frame, const SourceFrame& source) {
  write_hex_json(json, "ip", raw(frame.address));
  write_names_json(json, frame, source);
}

void write_access_json(JsonWriter& json, SampleReader& reader) {
  const Sample& sample = reader.whole();
  const EventAttr& attr = reader.attr();
  if (attr.samples(PERF_SAMPLE_ADDR)) write_hex_json(json, "addr", raw(sample.addr));
  if (sample.addr != Address{})
    json.key("data").object([&] { write_names_json(json, reader.data(), {}); });
  if (attr.samples(PERF_SAMPLE_DATA_SRC)) {
    json.key("data_src").object([&] {
      const DataSource source(sample.data_src);
      write_hex_json(json, "bits", sample.data_src);
      json.key("op").value(source.operation_name());
      json.key("mem").value(source.level_name());
      json.key("snoop").value(source.snoop_name());
      json.key("tlb").value(source.tlb_name());
      json.key("locked").value(source.lock_name());
      json.key("blocked").value(source.blocked_name());
    });
  }
  const Latencies latencies(attr, sample.weight);
  if (attr.samples(kWeightFields)) json.key("weight").value(latencies.access);
  if (attr.samples(PERF_SAMPLE_WEIGHT_STRUCT)) {
    json.key("ins_lat").value(latencies.instruction);
    json.key("retire_lat").value(latencies.retirement);
  }
  if (attr.samples(PERF_SAMPLE_PHYS_ADDR)) write_hex_json(json, "phys_addr", sample.phys_addr);
  if (attr.samples(PERF_SAMPLE_DATA_PAGE_SIZE))
    json.key("data_page_size").value(sample.data_page_size);
  if (attr.samples(PERF_SAMPLE_CODE_PAGE_SIZE))
    json.key("code_page_size").value(sample.code_page_size);
  if (attr.samples(PERF_SAMPLE_TRANSACTION))
    json.key("transaction").value(transaction_name(sample.transaction));
}

void write_branch_json(JsonWriter& json, SampleReader& reader) {
  const BranchFlags& flags = reader.branch().flags;
  json.key("from").object([&] { write_frame_json(json, reader.branch_source(), {}); });
  json.key("to").object([&] { write_frame_json(json, reader.branch_target(), {}); });
  if (flags.mispredicted() || flags.predicted())
    json.key("mispredicted").value(flags.mispredicted());
  if (flags.cycles() != 0) json.key("cycles").value(flags.cycles());
  if (flags.in_transaction()) json.key("in_tx").value(true);
  if (flags.aborts()) json.key("abort").value(true);
  if (const auto type = branch_type_name(flags.type()); !type.empty()) json.key("type").value(type);
  if (!flags.speculation_name().empty()) json.key("speculation").value(flags.speculation_name());
}

void write_branches_json(JsonWriter& json, SampleReader& reader) {
  const Sample& sample = reader.whole();
  const BranchCounters counters =
      sample.branch_counters.empty() ? BranchCounters()
                                     : BranchCounters(reader.session().recording(), reader.event());
  json.key("branches").array([&] {
    for (size_t index = 0; index < count_branches(sample); ++index) {
      reader.seek_branch(index);
      json.object([&] {
        write_branch_json(json, reader);
        if (counters.empty()) return;
        json.key("counters").object([&] {
          for (size_t slot = 0; slot < counters.names().size(); ++slot)
            json.key(counters.names()[slot]).value(counters.count(sample, index, slot));
        });
      });
    }
  });
}

void write_origin_json(JsonWriter& json, SampleReader& reader) {
  const Sample& sample = reader.whole();
  const TaskHistory& history = reader.session().history();
  if (reader.attr().samples(PERF_SAMPLE_CGROUP)) {
    const CgroupId cgroup = history.cgroup(sample.cgroup);
    cgroup != CgroupId::none ? json.key("cgroup").value(history.name(cgroup))
                             : json.key("cgroup").verbatim("null");
  }
  if (!is_guest(sample.mode)) return;
  const GuestOrigin origin = origin_of(reader.session(), sample, sample.mode, reader.task());
  json.key("machine_pid").value(raw(origin.monitor));
  if (origin.vcpu) json.key("vcpu").value(raw(*origin.vcpu));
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
    if (!options.addresses.accepts(reader)) return;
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
      write_origin_json(json, reader);
      write_access_json(json, reader);
      if (has_bpf_output(reader.event())) json.key("bpf_output").value(to_hex(sample.raw_data));
      if (has_last_branches(reader.attr())) write_branches_json(json, reader);
      json.key("callchain").array([&] {
        if (!options.call_chains) return;
        reader.for_each_function([&](const Frame& frame, const SourceFrame& source) {
          json.object([&] { write_frame_json(json, frame, source); });
        });
      });
      if (const TracepointFormat* format = tracepoints.of_event(attr))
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
