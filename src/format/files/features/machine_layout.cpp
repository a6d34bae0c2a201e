#include "format/files/features/machine_layout.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/files/features/feature_fields.h"
#include "format/files/recording.h"

namespace reperf {
namespace {

constexpr u32 kMostNumaNodes = 1024;
constexpr u32 kCacheSectionVersion = 1;
/// Each CPU has at most this many caches, which bounds what short lists of ranges can expand to.
constexpr size_t kMostCachesOfCpu = 8;

CpuList decode_cpu_list(std::string_view text) {
  try {
    return parse_cpu_list(text);
  } catch (const Error& error) {
    throw Malformed(error.what());
  }
}

/// The lists of the CPUs that agree in `key`, by key.
template <class Key>
auto sibling_lists(const std::vector<CpuPlace>& places, Key key) {
  std::map<decltype(key(CpuPlace{})), CpuList> groups;
  for (i32 cpu = 0; cpu < std::ssize(places); ++cpu) groups[key(places[cpu])].push_back(Cpu{cpu});
  return groups;
}

}  // namespace

CpuTopology decode_cpu_topology(ByteCursor in, u32 cpus) {
  if (cpus > kMaxCpus) throw Malformed("there are impossibly many CPUs");
  CpuTopology topology;
  FieldReader read(in);
  read(topology.sockets, topology.cores);
  if (in.remaining() < size_t{cpus} * 2 * sizeof(u32) || in.remaining() == 0) return topology;
  topology.places.resize(cpus);
  for (CpuPlace& place : topology.places) read(place.core, place.socket);
  if (in.remaining() < (size_t{cpus} + 1) * sizeof(u32)) return topology;
  read(topology.dies);
  for (CpuPlace& place : topology.places) read(place.die);
  return topology;
}

std::vector<NumaNode> decode_numa_nodes(ByteCursor in) {
  std::vector<NumaNode> nodes;
  for (u32 left = std::min(in.read<u32>(), kMostNumaNodes); left > 0; --left) {
    NumaNode& node = nodes.emplace_back();
    FieldReader{in}(node.number, node.total_kib, node.free_kib, node.cpus);
  }
  return nodes;
}

void encode_cpu_topology(ByteWriter& out, const std::vector<CpuPlace>& places) {
  const auto write_siblings = [&](auto key) {
    std::vector<std::string> lists;
    for (const auto& [unused, cpus] : sibling_lists(places, key))
      lists.push_back(format_cpu_list(cpus));
    FieldWriter{out}(lists);
  };
  write_siblings([](const CpuPlace& place) { return place.socket; });
  write_siblings(
      [](const CpuPlace& place) { return std::tuple(place.socket, place.die, place.core); });
  for (const CpuPlace& place : places) out.write_all(place.core, place.socket);
  write_siblings([](const CpuPlace& place) { return std::pair(place.socket, place.die); });
  for (const CpuPlace& place : places) out.write(place.die);
}

void encode_numa_topology(ByteWriter& out, const std::vector<CpuPlace>& places) {
  const auto nodes = sibling_lists(places, [](const CpuPlace& place) { return place.node; });
  out.write(static_cast<u32>(nodes.size()));
  // The nodes' memory is not recorded.
  for (const auto& [node, cpus] : nodes)
    FieldWriter{out}(node, u64{0}, u64{0}, format_cpu_list(cpus));
}

void decode_cpu_places(const ByteCursor& in, Features& features) {
  const CpuTopology topology = decode_cpu_topology(in, features.cpus_available);
  features.cpu_places.resize(features.cpus_available);
  for (size_t cpu = 0; cpu < topology.places.size(); ++cpu) {
    const CpuPlace& place = topology.places[cpu];
    features.cpu_places[cpu] = {place.socket, std::max(0, place.die), place.core,
                                features.cpu_places[cpu].node};
  }
}

void decode_nodes_of_cpus(const ByteCursor& in, Features& features) {
  if (features.cpus_available > kMaxCpus) throw Malformed("there are impossibly many CPUs");
  features.cpu_places.resize(features.cpus_available);
  for (const NumaNode& node : decode_numa_nodes(in)) {
    for (const Cpu cpu : decode_cpu_list(node.cpus)) {
      if (raw(cpu) < std::ssize(features.cpu_places))
        features.cpu_places[raw(cpu)].node = static_cast<i32>(node.number);
    }
  }
}

std::vector<CpuCache> decode_cpu_caches(ByteCursor in) {
  std::vector<CpuCache> caches;
  if (in.remaining() == 0 || in.read<u32>() != kCacheSectionVersion) return caches;
  size_t members = 0;
  for (auto count = in.read<u32>(); count > 0; --count) {
    CpuCache& cache = caches.emplace_back();
    std::string cpus;
    FieldReader{in}(cache.level, cache.line_size, cache.sets, cache.ways, cache.type, cache.size,
                    cpus);
    cache.cpus = decode_cpu_list(cpus);
    members += std::max<size_t>(cache.cpus.size(), 1);
    if (members > kMostCachesOfCpu * kMaxCpus) throw Malformed("there are impossibly many");
  }
  return caches;
}

void add_cpu_sharing(Features& features, const CpuSharing& sharing) {
  const auto add = [&](Feature feature, const ByteWriter& section) {
    features.verbatim[feature] = section.bytes();
    features.add(feature);
  };
  ByteWriter caches;
  caches.write_all(kCacheSectionVersion, static_cast<u32>(sharing.caches.size()));
  for (const CpuCache& cache : sharing.caches) {
    FieldWriter{caches}(cache.level, cache.line_size, cache.sets, cache.ways, cache.type,
                        cache.size, format_cpu_list(cache.cpus));
  }
  if (!sharing.caches.empty()) add(Feature::cache, caches);
  ByteWriter clusters;
  for (const i32 cluster : sharing.clusters) clusters.write(cluster);
  if (!sharing.clusters.empty()) add(Feature::cpu_clusters, clusters);
}

CpuSharing recorded_cpu_sharing(const Recording& recording) {
  const std::string caches = recording.raw_features.read(Feature::cache);
  const std::string clusters = recording.raw_features.read(Feature::cpu_clusters);
  CpuSharing sharing;
  try {
    sharing.caches = decode_cpu_caches({caches, recording.header.order});
  } catch (const Malformed& error) {
    throw Error(formatted("cannot read the caches of '{}': {}", recording.name, error.what()),
                "Leave out --per-cache.");
  }
  ByteCursor in(clusters, recording.header.order);
  while (in.remaining() >= sizeof(i32) && std::ssize(sharing.clusters) < kMaxCpus)
    sharing.clusters.push_back(in.read<i32>());
  return sharing;
}

u32 recorded_capability(const Features& features, std::string_view name) {
  const auto among = [&](const NamedValues& capabilities) -> u32 {
    const auto found = std::ranges::find(capabilities, name, &NamedValues::value_type::first);
    return found != capabilities.end() ? parse_integer<u16>(found->second).value_or(0) : 0;
  };
  u32 value = among(features.cpu_pmu_caps);
  for (const auto& [capabilities, pmu] : features.pmu_caps) {
    if (value == 0) value = among(capabilities);
  }
  return value;
}

}  // namespace reperf
