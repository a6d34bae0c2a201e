#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "format/files/recording.h"
#include "format/files/writers/file_writer.h"
#include "format/tracepoints/tracing_data.h"

namespace reperf {

constexpr size_t kTracedCpus = 8;
/// What each CPU's ring gets in one round.
using TracedRound = std::array<ByteWriter, kTracedCpus>;

struct TracedField {
  std::string_view name;
  int offset;
  int size = 4;
};

struct TracedEvent {
  std::string_view system;
  std::string_view name;
  std::vector<TracedField> fields;
  std::string_view print_format = R"("")";
};

/// An x86 host's recording of these tracepoints, without records.
inline Recording describe_trace(const std::vector<TracedEvent>& events) {
  TracingData tracing{.page_size = 4096,
                      .header_page =
                          "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: "
                          "local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"};
  Recording recording{.features = {.cpu_id = "GenuineIntel,6,85,7"}};
  for (u64 index = 0; index < events.size(); ++index) {
    const TracedEvent& event = events[index];
    std::string text = formatted(
        "name: {}\nID: {}\nformat:\n\tfield:unsigned short "
        "common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n",
        event.name, index + 1);
    for (const auto& [name, offset, size] : event.fields) {
      const std::string declaration =
          size == 16 ? formatted("char {}[16]", name) : formatted("u{} {}", 8 * size, name);
      text +=
          formatted("\tfield:{};\toffset:{};\tsize:{};\tsigned:0;\n", declaration, offset, size);
    }
    text += formatted("\nprint fmt: {}\n", event.print_format);
    tracing.formats[std::string(event.system)].push_back(text);

    EventAttr attr{.type = PERF_TYPE_TRACEPOINT,
                   .config = index + 1,
                   .period = 1,
                   .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                                  PERF_SAMPLE_RAW};
    attr.set(AttrFlag::sample_id_all);
    std::vector<EventId> ids(kTracedCpus);
    for (u64 cpu = 0; cpu < kTracedCpus; ++cpu) ids[cpu] = EventId{1 + index * kTracedCpus + cpu};
    recording.events.add(RecordedEvent(attr, formatted("{}:{}", event.system, event.name), ids));
  }
  recording.features.tracing_data = encode_tracing_data(tracing);
  recording.features.add(Feature::tracing_data);
  recording.features.add(Feature::cpu_id);
  return recording;
}

inline void add_hit(TracedRound& round, const RecordedEvent& event, Task task, Timestamp time,
                    size_t cpu, Bytes data) {
  Sample sample;
  static_cast<Stamp&>(sample) = {task.pid,       task.tid, time,
                                 event.ids[cpu], {},       Cpu{static_cast<i32>(cpu)}};
  sample.mode = CpuMode::kernel;
  sample.period = 1;
  sample.raw_data = data;
  event.layout.encode(round[cpu], sample);
}

/// `next_round` fills an empty round, and returns false when there is none.
template <class NextRound>
void write_trace(const std::string& path, const Recording& recording, NextRound next_round) {
  ReplacingFile file(path, kPrivateMode);
  FileWriter writer(file.fd(), path, recording.events, recording.features);
  for (TracedRound round; next_round(round); round = TracedRound()) {
    for (const ByteWriter& records : round) writer.append(records.bytes());
    writer.commit();
  }
  writer.finish(recording.features, {});
  file.publish();
}

}  // namespace reperf
