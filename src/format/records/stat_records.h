#pragma once

// The records of `stat record`, and the updates to events that they rely on.

#include <optional>
#include <string>
#include <vector>

#include "base/strings/cpu_list.h"
#include "format/records/samples/sample.h"

namespace reperf {

/// PERF_RECORD_EVENT_UPDATE. One of the optional members is set, or none for a kind that we ignore.
struct EventUpdate {
  EventId id{};
  std::optional<std::string> unit;
  std::optional<double> scale;
  std::optional<std::string> name;

  bool operator==(const EventUpdate&) const = default;
};

struct NamedThread {
  Tid tid = Tid::none;
  std::string name;

  bool operator==(const NamedThread&) const = default;
};

struct StatConfig {
  /// perf's number for it. The numbers changed when `cache_level` came.
  u64 aggregation = 1;
  u64 interval_millis = 0;
  bool scale = true;
  std::optional<u64> cache_level;

  bool operator==(const StatConfig&) const = default;
};

/// One descriptor's count since the start.
struct StatRecord {
  CounterValue count;
  Cpu cpu = Cpu::any;
  /// An index into the thread map.
  u32 thread = 0;

  bool operator==(const StatRecord&) const = default;
};

/// PERF_RECORD_STAT_ROUND, which ends the counts of one interval or of the whole run.
struct StatRound {
  bool final = false;
  u64 elapsed_nanos = 0;

  bool operator==(const StatRound&) const = default;
};

EventUpdate decode_event_update(const Record& record);
std::vector<NamedThread> decode_thread_map(const Record& record);
CpuList decode_cpu_map(const Record& record);
StatConfig decode_stat_config(const Record& record);
StatRecord decode_stat(const Record& record);
StatRound decode_stat_round(const Record& record);

void encode_event_update(ByteWriter& out, const EventUpdate& update);
/// Throws if the threads do not fit into one record.
void encode_thread_map(ByteWriter& out, const std::vector<NamedThread>& threads);
void encode_cpu_map(ByteWriter& out, const CpuList& cpus);
void encode_stat_config(ByteWriter& out, const StatConfig& config);
void encode_stat(ByteWriter& out, const StatRecord& stat);
void encode_stat_round(ByteWriter& out, const StatRound& round);

}  // namespace reperf
