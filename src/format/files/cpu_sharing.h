#pragma once

#include "base/cpu_list.h"
#include "format/files/features.h"

namespace reperf {

struct Recording;

/// One instance of a cache.
struct CpuCache {
  u32 level = 0;
  u32 line_size = 0;
  u32 sets = 0;
  u32 ways = 0;
  /// As sysfs has them: "Unified" and "1024K".
  std::string type;
  std::string size;
  CpuList cpus;
};

/// What CPUs share besides their core, die and socket.
struct CpuSharing {
  std::vector<CpuCache> caches;
  /// By CPU number. -1 where the kernel knows of none.
  std::vector<i32> clusters;
};

/// Of the section HEADER_CACHE. Throws Error if it is damaged.
std::vector<CpuCache> decode_cpu_caches(ByteCursor in);

/// As perf's section HEADER_CACHE, and one of our own for the clusters.
void add_cpu_sharing(Features& features, const CpuSharing& sharing);

/// What the recording does not hold is empty. Throws Error for a damaged section.
CpuSharing recorded_cpu_sharing(const Recording& recording);

}  // namespace reperf
