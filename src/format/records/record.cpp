#include "format/records/record.h"

#include <array>

namespace reperf {

std::string_view record_type_name(RecordType type) {
  static constexpr auto kKernelNames = std::to_array<std::string_view>({"",
                                                                        "MMAP",
                                                                        "LOST",
                                                                        "COMM",
                                                                        "EXIT",
                                                                        "THROTTLE",
                                                                        "UNTHROTTLE",
                                                                        "FORK",
                                                                        "READ",
                                                                        "SAMPLE",
                                                                        "MMAP2",
                                                                        "AUX",
                                                                        "ITRACE_START",
                                                                        "LOST_SAMPLES",
                                                                        "SWITCH",
                                                                        "SWITCH_CPU_WIDE",
                                                                        "NAMESPACES",
                                                                        "KSYMBOL",
                                                                        "BPF_EVENT",
                                                                        "CGROUP",
                                                                        "TEXT_POKE",
                                                                        "AUX_OUTPUT_HW_ID",
                                                                        "CALLCHAIN_DEFERRED"});
  static constexpr auto kToolNames = std::to_array<std::string_view>(
      {"ATTR",           "EVENT_TYPE",    "TRACING_DATA",    "BUILD_ID",
       "FINISHED_ROUND", "ID_INDEX",      "AUXTRACE_INFO",   "AUXTRACE",
       "AUXTRACE_ERROR", "THREAD_MAP",    "CPU_MAP",         "STAT_CONFIG",
       "STAT",           "STAT_ROUND",    "EVENT_UPDATE",    "TIME_CONV",
       "FEATURE",        "COMPRESSED",    "FINISHED_INIT",   "COMPRESSED2",
       "BPF_METADATA",   "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN"});
  if (raw(type) < kKernelNames.size()) return kKernelNames[raw(type)];
  const u32 tool_index = raw(type) - raw(RecordType::attr);
  return tool_index < kToolNames.size() ? kToolNames[tool_index] : "";
}

u64 trailing_payload_size(const Record& record) {
  const size_t size = record.body.size();
  if (record.type == RecordType::auxtrace && size >= sizeof(u64))
    return record.cursor().read<u64>();
  // A longer record of this type is simpleperf's, with the data inside.
  if (record.type == RecordType::tracing_data && size >= sizeof(u32) && size <= sizeof(u64))
    return record.cursor().read<u32>();
  return 0;
}

std::string_view cpu_mode_name(CpuMode mode) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"unknown", "kernel", "user", "hypervisor", "guest_kernel", "guest_user"});
  return kNames[raw(mode) < kNames.size() ? raw(mode) : 0];
}

}  // namespace reperf
