#include "format/files/features/features.h"

#include <array>

#include "format/files/features/feature_fields.h"
#include "format/files/features/machine_layout.h"

namespace reperf {
namespace {

constexpr u32 kClockDataVersion = 1;

/// The layout of each plain section, for reading and writing. False if the feature has none here.
template <class F, class Visit>
bool for_each_field(Feature feature, F& f, Visit&& visit) {
  u32 clock_data_version = kClockDataVersion;
  switch (feature) {
    case Feature::hostname: visit(f.hostname); break;
    case Feature::os_release: visit(f.os_release); break;
    case Feature::version: visit(f.version); break;
    case Feature::arch: visit(f.arch); break;
    case Feature::cpu_count: visit(f.cpus_available, f.cpus_online); break;
    case Feature::cpu_description: visit(f.cpu_description); break;
    case Feature::cpu_id: visit(f.cpu_id); break;
    case Feature::total_memory: visit(f.total_memory_kib); break;
    case Feature::command_line: visit(f.command_line); break;
    case Feature::pmu_mappings: visit(f.pmu_mappings); break;
    case Feature::group_description: visit(f.groups); break;
    case Feature::sample_time: visit(f.first_sample, f.last_sample); break;
    case Feature::clock_id: visit(f.clock_resolution_nanos); break;
    case Feature::directory_format: visit(f.directory_version); break;
    case Feature::compressed:
      visit(f.compression.version, f.compression.type, f.compression.level, f.compression.ratio,
            f.compression.buffer_size);
      break;
    case Feature::cpu_pmu_caps: visit(f.cpu_pmu_caps); break;
    case Feature::clock_data:
      visit(clock_data_version, f.clock_reference.clock, f.clock_reference.wall_nanos,
            f.clock_reference.time);
      break;
    case Feature::hybrid_topology: visit(f.hybrid_cpus); break;
    case Feature::pmu_caps: visit(f.pmu_caps); break;
    case Feature::mapped_files: visit(f.mapped_files); break;
    case Feature::guest_names: visit(f.guest_names); break;
    default: return false;
  }
  return true;
}

void decode_event_descriptions(ByteCursor& in, EventList& events) {
  const auto count = in.read<u32>();
  const auto attr_size = in.read<u32>();
  for (u32 position = 0; position < count; ++position) {
    in.skip(attr_size);
    const auto id_count = in.read<u32>();
    std::string name;
    FieldReader{in}(name);
    const Words ids = in.read_words(id_count);
    if (const RecordedEvent* event = ids.empty() ? nullptr : events.find(EventId{ids[0]})) {
      events.rename(event->index, name);
    } else if (count == events.size()) {
      events.rename(EventIndex{position}, name);
    }
  }
}

void encode_event_descriptions(ByteWriter& out, const EventList& events) {
  out.write_all(static_cast<u32>(events.size()), events.front().attr.size);
  for (const RecordedEvent& event : events) {
    encode_attr(out, event.attr);
    FieldWriter{out}(static_cast<u32>(event.ids.size()), event.name);
    for (const EventId id : event.ids) out.write(id);
  }
}

void decode_build_ids(ByteCursor& in, Features& features) {
  const Bytes table = in.take_rest();
  const size_t used = for_each_record(table, in.order(), [&](const Record& record, size_t) {
    features.build_ids.push_back(decode_build_id_entry(record));
  });
  if (used != table.size()) throw Malformed("an entry has an impossible size");
}

}  // namespace

std::string_view feature_name(Feature feature) {
  static constexpr auto kNames = std::to_array<std::string_view>({
      // clang-format off
      "", "TRACING_DATA", "BUILD_ID", "HOSTNAME", "OSRELEASE", "VERSION", "ARCH", "NRCPUS",
      "CPUDESC", "CPUID", "TOTAL_MEM", "CMDLINE", "EVENT_DESC", "CPU_TOPOLOGY", "NUMA_TOPOLOGY",
      "BRANCH_STACK", "PMU_MAPPINGS", "GROUP_DESC", "AUXTRACE", "STAT", "CACHE", "SAMPLE_TIME",
      "MEM_TOPOLOGY", "CLOCKID", "DIR_FORMAT", "BPF_PROG_INFO", "BPF_BTF", "COMPRESSED",
      "CPU_PMU_CAPS", "CLOCK_DATA", "HYBRID_TOPOLOGY", "PMU_CAPS", "CPU_DOMAIN_INFO", "E_MACHINE",
      "CLN_SIZE",
      // clang-format on
  });
  static constexpr auto kOwnNames = std::to_array<std::string_view>(
      {"GUEST_NAMES", "MAPPED_FILES", "ATTACHMENTS", "ATTACHMENT_PIECES", "CPU_CLUSTERS"});
  const u32 own = raw(feature) - raw(Feature::guest_names);
  if (own < kOwnNames.size()) return kOwnNames[own];
  return raw(feature) < kNames.size() ? kNames[raw(feature)] : "";
}

bool feature_has_decoder(Feature feature) {
  const Features none;
  return feature == Feature::tracing_data || feature == Feature::build_id ||
         feature == Feature::event_description || feature == Feature::cpu_topology ||
         feature == Feature::numa_topology || for_each_field(feature, none, [](const auto&...) {});
}

void decode_feature(Feature feature, ByteCursor in, Features& features, EventList& events) {
  if (feature == Feature::tracing_data) {
    features.tracing_data = as_text(in.take_rest());
  } else if (feature == Feature::build_id) {
    decode_build_ids(in, features);
  } else if (feature == Feature::event_description) {
    decode_event_descriptions(in, events);
  } else if (feature == Feature::cpu_topology) {
    decode_cpu_places(in, features);
  } else if (feature == Feature::numa_topology && in.remaining() > 0) {
    decode_nodes_of_cpus(in, features);
  } else if (in.remaining() > 0) {
    // perf leaves a section empty when it has nothing to say.
    for_each_field(feature, features, FieldReader(in));
  }
  features.add(feature);
}

void encode_feature(Feature feature, ByteWriter& out, const Features& features,
                    const EventList& events) {
  if (const auto section = features.verbatim.find(feature); section != features.verbatim.end()) {
    out.append(section->second);
  } else if (feature == Feature::tracing_data) {
    out.append(features.tracing_data);
  } else if (feature == Feature::build_id) {
    for (const BuildIdEntry& entry : features.build_ids) encode_build_id_entry(out, entry);
  } else if (feature == Feature::event_description) {
    encode_event_descriptions(out, events);
  } else if (feature == Feature::cpu_topology) {
    encode_cpu_topology(out, features.cpu_places);
  } else if (feature == Feature::numa_topology) {
    encode_numa_topology(out, features.cpu_places);
  } else {
    for_each_field(feature, features, FieldWriter(out));
  }
}

}  // namespace reperf
