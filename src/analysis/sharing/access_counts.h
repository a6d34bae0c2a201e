#pragma once

#include "format/records/samples/data_source.h"

namespace reperf {

/// Which loads count as contended. A HITM is a load that hit a line which another core had
/// modified. Arm's processors report only that a peer's cache had the line.
enum class Contention : u8 { all_hitms, local_hitms, remote_hitms, peers };

/// Sampled accesses, by what became of them.
struct AccessCounts {
  u64 records = 0;
  u64 locked = 0;
  u64 blocked_by_data = 0;
  u64 blocked_by_address = 0;
  /// Its code or its data lay in no known mapping.
  u64 unmapped = 0;
  /// Neither a load nor a store.
  u64 unknown = 0;

  u64 loads = 0;
  u64 loads_without_address = 0;
  u64 uncached_loads = 0;
  u64 io_loads = 0;
  u64 missed_loads = 0;
  u64 fill_buffer = 0;
  u64 l1 = 0;
  u64 l2 = 0;
  u64 llc = 0;
  u64 local_hitms = 0;
  u64 remote_hits = 0;
  u64 remote_hitms = 0;
  u64 local_dram = 0;
  u64 remote_dram = 0;
  /// These two split the loads from DRAM.
  u64 exclusive = 0;
  u64 shared = 0;
  /// These are among the hits too.
  u64 local_peers = 0;
  u64 remote_peers = 0;

  u64 stores = 0;
  u64 stores_without_address = 0;
  u64 uncached_stores = 0;
  u64 store_hits = 0;
  u64 store_misses = 0;
  u64 stores_without_level = 0;

  void add(const DataSource& source, bool has_address, u64 samples);

  [[nodiscard]] u64 hitms() const { return local_hitms + remote_hitms; }
  [[nodiscard]] u64 llc_misses() const {
    return local_dram + remote_dram + remote_hits + remote_hitms;
  }
  /// Those whose level is known.
  [[nodiscard]] u64 placed_loads() const {
    return fill_buffer + l1 + l2 + llc + local_hitms + llc_misses();
  }
  [[nodiscard]] u64 placed_records() const {
    return placed_loads() + store_hits + store_misses + stores_without_level;
  }
  [[nodiscard]] u64 contended(Contention kind) const;
};

}  // namespace reperf
