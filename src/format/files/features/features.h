#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/records/build_id.h"
#include "format/records/events/event_list.h"
#include "format/records/task_records.h"

namespace reperf {

/// The optional sections that describe a recording and its machine.
enum class Feature : u32 {
  /// perf has no use for this one. See FileWriter for ours.
  unfinished,
  tracing_data,
  build_id,
  hostname,
  os_release,
  version,
  arch,
  cpu_count,
  cpu_description,
  cpu_id,
  total_memory,
  command_line,
  event_description,
  cpu_topology,
  numa_topology,
  branch_stack,
  pmu_mappings,
  group_description,
  auxtrace,
  stat,
  cache,
  sample_time,
  memory_topology,
  clock_id,
  directory_format,
  bpf_prog_info,
  bpf_btf,
  compressed,
  cpu_pmu_caps,
  clock_data,
  hybrid_topology,
  pmu_caps,
  // Our own, far beyond perf's. Other readers skip them.
  guest_names = 224,
  mapped_files,
  attachments,
  attachment_pieces,
  cpu_clusters,
};

using FeatureSet = std::bitset<256>;

/// perf's name for a feature, such as "HOSTNAME"; empty for one that we do not know.
std::string_view feature_name(Feature feature);

constexpr std::string_view kUnnamedGroup = "{anon_group}";

struct EventGroup {
  std::string name;
  EventIndex leader{};
  u32 members = 0;

  bool operator==(const EventGroup&) const = default;
};

/// One instant on both the wall clock and the recording's clock.
struct ClockReference {
  u32 clock = 0;
  u64 wall_nanos = 0;
  Timestamp time{};

  bool operator==(const ClockReference&) const = default;
};

struct CompressionInfo {
  u32 version = 0;
  u32 type = 0;
  u32 level = 0;
  u32 ratio = 0;
  u32 buffer_size = 0;

  bool operator==(const CompressionInfo&) const = default;
};

/// Where a CPU sits in its machine.
struct CpuPlace {
  i32 socket = 0;
  i32 die = 0;
  i32 core = 0;
  i32 node = 0;

  bool operator==(const CpuPlace&) const = default;
};

/// Which build a mapping was of, for a path that led to several.
struct MappedFile {
  std::string path;
  FileIdentity file;
  /// A file can be overwritten in place. This holds for mappings from this time on.
  Timestamp since{};
  BuildId build_id;

  bool operator==(const MappedFile&) const = default;
};

using NamedValues = std::vector<std::pair<std::string, std::string>>;

/// A member has meaning only if its feature is present.
struct Features {
  FeatureSet present;

  std::string tracing_data;
  std::vector<BuildIdEntry> build_ids;
  std::string hostname;
  std::string os_release;
  std::string version;
  std::string arch;
  u32 cpus_available = 0;
  u32 cpus_online = 0;
  std::string cpu_description;
  std::string cpu_id;
  u64 total_memory_kib = 0;
  std::vector<std::string> command_line;
  /// By CPU number, from the two features on topology.
  std::vector<CpuPlace> cpu_places;
  std::vector<std::pair<u32, std::string>> pmu_mappings;
  std::vector<EventGroup> groups;
  Timestamp first_sample{};
  Timestamp last_sample{};
  u64 clock_resolution_nanos = 0;
  u64 directory_version = 0;
  CompressionInfo compression;
  NamedValues cpu_pmu_caps;
  ClockReference clock_reference;
  NamedValues hybrid_cpus;
  std::vector<std::pair<NamedValues, std::string>> pmu_caps;
  /// By the process id of each guest's monitor.
  std::vector<std::pair<Pid, std::string>> guest_names;
  std::vector<MappedFile> mapped_files;
  /// Sections to write as they are, whatever the members above say. Readers leave it empty.
  std::map<Feature, std::string> verbatim;

  [[nodiscard]] bool has(Feature feature) const { return present[raw(feature)]; }
  void add(Feature feature) { present.set(raw(feature)); }

  /// An entry without an id is left out.
  void add_build_id(BuildIdEntry entry) {
    if (entry.id.empty()) return;
    build_ids.push_back(std::move(entry));
    add(Feature::build_id);
  }
  bool operator==(const Features&) const = default;
};

/// Whether a feature says all by being present.
constexpr bool feature_is_flag(Feature feature) {
  return feature == Feature::branch_stack || feature == Feature::stat;
}

/// Whether `decode_feature` looks at the section's contents.
bool feature_has_decoder(Feature feature);

/// Marks the feature present and takes in its section. Event descriptions name the `events`.
void decode_feature(Feature feature, ByteCursor in, Features& features, EventList& events);

void encode_feature(Feature feature, ByteWriter& out, const Features& features,
                    const EventList& events);

}  // namespace reperf
