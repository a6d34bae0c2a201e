#include "format/files/cpu_sharing.h"

#include "base/formatted.h"
#include "format/files/recording.h"

namespace reperf {
namespace {

constexpr u32 kSharedCachesVersion = 1;
constexpr size_t kCacheTextAlignment = 64;
/// Each CPU has at most this many caches, which bounds what short lists of ranges can expand to.
constexpr size_t kMostCachesOfCpu = 8;

}  // namespace

std::vector<CpuCache> decode_cpu_caches(ByteCursor in) {
  std::vector<CpuCache> caches;
  if (in.remaining() == 0 || in.read<u32>() != kSharedCachesVersion) return caches;
  const auto read_string = [&] { return std::string(until_nul(in.take(in.read<u32>()))); };
  size_t members = 0;
  for (auto count = in.read<u32>(); count > 0; --count) {
    CpuCache& cache = caches.emplace_back();
    for (u32* number : {&cache.level, &cache.line_size, &cache.sets, &cache.ways})
      *number = in.read<u32>();
    cache.type = read_string();
    cache.size = read_string();
    cache.cpus = parse_cpu_list(read_string());
    members += std::max<size_t>(cache.cpus.size(), 1);
    if (members > kMostCachesOfCpu * kMaxCpus) throw Malformed("there are impossibly many");
  }
  return caches;
}

void add_cpu_sharing(Features& features, const CpuSharing& sharing) {
  ByteWriter caches;
  caches.write_all(kSharedCachesVersion, static_cast<u32>(sharing.caches.size()));
  for (const CpuCache& cache : sharing.caches) {
    caches.write_all(cache.level, cache.line_size, cache.sets, cache.ways);
    for (const std::string& text : {cache.type, cache.size, format_cpu_list(cache.cpus)}) {
      caches.write(static_cast<u32>(round_up(text.size() + 1, kCacheTextAlignment)));
      caches.write_padded(text, kCacheTextAlignment);
    }
  }
  ByteWriter clusters;
  for (const i32 cluster : sharing.clusters) clusters.write(cluster);
  if (!sharing.caches.empty()) {
    features.verbatim[Feature::cache] = caches.bytes();
    features.add(Feature::cache);
  }
  features.verbatim[Feature::cpu_clusters] = clusters.bytes();
  features.add(Feature::cpu_clusters);
}

CpuSharing recorded_cpu_sharing(const Recording& recording) {
  std::map<Feature, std::string> sections = recording.raw_features.read_all();
  CpuSharing sharing;
  try {
    sharing.caches = decode_cpu_caches({sections[Feature::cache], recording.header.order});
  } catch (const Error& error) {
    throw Error(formatted("cannot read the caches of '{}': {}", recording.name, error.what()),
                "Leave out --per-cache.");
  }
  ByteCursor in(sections[Feature::cpu_clusters], recording.header.order);
  while (in.remaining() >= sizeof(i32) && std::ssize(sharing.clusters) < kMaxCpus)
    sharing.clusters.push_back(in.read<i32>());
  return sharing;
}

}  // namespace reperf
