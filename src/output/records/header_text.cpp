#include "output/records/header_text.h"

#include <numeric>

#include "base/local_time.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/clocks.h"
#include "output/records/attr_text.h"
#include "output/records/layout_text.h"

namespace reperf {
namespace {

using Lines = std::vector<std::string>;

std::string seconds_text(Timestamp time) {
  return formatted("{}.{:06}", raw(time) / kNanosPerSecond, raw(time) % kNanosPerSecond / 1000);
}

std::string describe_command_line(const std::vector<std::string>& words) {
  std::string line = "cmdline : ";
  for (const char c : join(words, " ")) line.append(c == '\'' ? "\\" : "").push_back(c);
  return line + ' ';
}

Lines describe_events(const EventList& events) {
  Lines lines;
  for (const RecordedEvent& event : events) {
    std::vector<std::string> ids;
    for (const EventId id : event.ids) ids.push_back(std::to_string(raw(id)));
    lines.push_back(formatted("event : name = {}, {}, {}", event.name,
                              ids.empty() ? "" : formatted(", id = {{ {} }}", join(ids, ", ")),
                              describe_attr(event.attr, " = ")));
  }
  return lines;
}

Lines describe_groups(const Recording& recording) {
  Lines lines;
  for (const EventSpan& span : event_groups(recording)) {
    if (span.group_name) lines.push_back("group: " + describe_group(recording, span));
  }
  return lines;
}

Lines describe_clock(const ClockReference& reference) {
  const std::string_view clock = clock_name(static_cast<i32>(reference.clock));
  const u64 seconds = reference.wall_nanos / kNanosPerSecond;
  const u64 micros = reference.wall_nanos % kNanosPerSecond / 1000;
  return {formatted("clockid: {} ({})", clock, reference.clock),
          formatted("reference time: {}.{:06} = {}.{:06} (TOD) = {}.{:09} ({})",
                    local_time_text(static_cast<std::time_t>(seconds), "%F %T"), micros, seconds,
                    micros, raw(reference.time) / kNanosPerSecond,
                    raw(reference.time) % kNanosPerSecond, clock)};
}

std::string describe_capabilities(std::string_view pmu, const NamedValues& capabilities) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : capabilities) parts.push_back(formatted("{}={}", name, value));
  return formatted("{} pmu capabilities: {}", pmu,
                   parts.empty() ? "not available" : join(parts, ", "));
}

template <class Range, class Describe>
Lines describe_each(const Range& range, Describe describe) {
  Lines lines;
  for (const auto& [first, second] : range) lines.push_back(describe(first, second));
  return lines;
}

Lines describe_feature(Feature feature, const Recording& recording) {
  const Features& f = recording.features;
  switch (feature) {
    case Feature::hostname: return {"hostname : " + f.hostname};
    case Feature::os_release: return {"os release : " + f.os_release};
    case Feature::version: return {"perf version : " + f.version};
    case Feature::arch: return {"arch : " + f.arch};
    case Feature::cpu_count:
      return {formatted("nrcpus online : {}", f.cpus_online),
              formatted("nrcpus avail : {}", f.cpus_available)};
    case Feature::cpu_description: return {"cpudesc : " + f.cpu_description};
    case Feature::cpu_id: return {"cpuid : " + f.cpu_id};
    case Feature::total_memory: return {formatted("total memory : {} kB", f.total_memory_kib)};
    case Feature::command_line: return {describe_command_line(f.command_line)};
    case Feature::event_description: return describe_events(recording.events);
    case Feature::branch_stack: return {"contains samples with branch stack"};
    case Feature::pmu_mappings:
      return {"pmu mappings: " + join(describe_each(f.pmu_mappings,
                                                    [](u32 type, const std::string& name) {
                                                      return formatted("{} = {}", name, type);
                                                    }),
                                      ", ")};
    case Feature::group_description: return describe_groups(recording);
    case Feature::auxtrace: return {"contains AUX area data (e.g. instruction trace)"};
    case Feature::stat: return {"contains stat data"};
    case Feature::sample_time:
      return {"time of first sample : " + seconds_text(f.first_sample),
              "time of last sample : " + seconds_text(f.last_sample),
              formatted("sample duration : {:10.3f} ms",
                        static_cast<double>(f.last_sample - f.first_sample) / 1e6)};
    case Feature::clock_id:
      return {formatted("clockid frequency: {} MHz", f.clock_resolution_nanos * 1000)};
    case Feature::directory_format:
      return {formatted("directory data version : {}", f.directory_version)};
    case Feature::compressed:
      return {formatted("compressed : {}, level = {}, ratio = {}",
                        f.compression.type == 1 ? "Zstd" : "Unknown", f.compression.level,
                        f.compression.ratio)};
    case Feature::cpu_pmu_caps: return {describe_capabilities("cpu", f.cpu_pmu_caps)};
    case Feature::clock_data: return describe_clock(f.clock_reference);
    case Feature::hybrid_topology:
      return describe_each(f.hybrid_cpus, [](const std::string& pmu, const std::string& cpus) {
        return formatted("{} cpu list : {}", pmu, cpus);
      });
    case Feature::pmu_caps:
      return describe_each(f.pmu_caps, [](const NamedValues& capabilities, const std::string& pmu) {
        return describe_capabilities(pmu, capabilities);
      });
    default: return {};
  }
}

}  // namespace

std::string describe_recording(const Recording& recording, bool in_full) {
  const FileHeader& header = recording.header;
  Lines lines{"========",
              "captured on    : " + local_time_text(recording.modified.tv_sec),
              formatted("header version : {}", header.old_magic ? 0 : 1),
              formatted("data offset    : {}", raw(header.data.offset)),
              formatted("data size      : {}", header.data.size),
              formatted("feat offset    : {}", raw(header.data.end()))};
  std::string missing = "missing features: ";
  for (u32 bit = 1; !feature_name(Feature{bit}).empty(); ++bit) {
    if (!recording.features.has(Feature{bit})) {
      // Programs that read this line know only the features of perf 6.1.
      if (Feature{bit} <= Feature::pmu_caps)
        missing += formatted("{} ", feature_name(Feature{bit}));
      continue;
    }
    for (std::string& line : describe_feature(Feature{bit}, recording))
      lines.push_back(std::move(line));
    for (std::string& line : describe_layout(Feature{bit}, recording, in_full))
      lines.push_back(std::move(line));
  }
  lines.insert(lines.end(), {missing, "========"});
  std::string text;
  for (const std::string& line : lines) text += formatted("# {}\n", printable(line));
  return text + "#\n";
}

std::string describe_group(const Recording& recording, const EventSpan& span) {
  std::vector<std::string> names;
  for (u32 member = 0; member < span.count; ++member)
    names.push_back(recording.events[EventIndex{raw(span.first) + member}].name);
  std::string members = join(names, ",");
  if (!span.group_name) return members;
  return formatted("{}{{{}}}", span.group_name == kUnnamedGroup ? "" : *span.group_name, members);
}

std::string describe_counts(const RecordCounts& counts, const EventList& events, bool with_empty) {
  const u64 total = std::accumulate(counts.of_type.begin(), counts.of_type.end(), u64{0});
  const auto line = [](std::string_view name, u64 count) {
    return formatted("{:>16} events: {:10}", name, count);
  };
  std::string text = formatted("\nAggregated stats:\n{}\n", line("TOTAL", total));
  for (u32 type = 0; type < counts.of_type.size(); ++type) {
    const u64 count = counts.of_type[type];
    if (count == 0 && (!with_empty || record_type_name(RecordType{type}).empty())) continue;
    text += formatted(
        "{}  ({:4.1f}%)\n", line(type == 0 ? "UNKNOWN" : record_type_name(RecordType{type}), count),
        100.0 * static_cast<double>(count) / static_cast<double>(std::max<u64>(1, total)));
  }
  for (u32 index = 0; index < events.size(); ++index) {
    const EventCounts event =
        index < counts.of_event.size() ? counts.of_event[index] : EventCounts{};
    if (event.samples == 0 && event.lost_samples == 0 && !with_empty) continue;
    text += formatted("{} stats:\n", events[EventIndex{index}].name);
    if (event.samples > 0) text += line("SAMPLE", event.samples) + '\n';
    if (event.lost_samples > 0) text += line("LOST_SAMPLES", event.lost_samples) + '\n';
  }
  return text;
}

}  // namespace reperf
