#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace reperf {

/// PERF_RECORD_*, with the kernel's and perf's numbers.
enum class RecordType : u32 {
  // Written by the kernel.
  mmap = 1,
  lost,
  comm,
  exit,
  throttle,
  unthrottle,
  fork,
  read,
  sample,
  mmap2,
  aux,
  itrace_start,
  lost_samples,
  context_switch,
  switch_cpu_wide,
  namespaces,
  ksymbol,
  bpf_event,
  cgroup,
  text_poke,
  aux_output_hw_id,
  callchain_deferred,
  // Written by the recorder.
  attr = 64,
  event_type,
  tracing_data,
  build_id,
  finished_round,
  id_index,
  auxtrace_info,
  auxtrace,
  auxtrace_error,
  thread_map,
  cpu_map,
  stat_config,
  stat,
  stat_round,
  event_update,
  time_conv,
  feature,
  compressed,
  finished_init,
  compressed2,
  bpf_metadata,
  schedstat_cpu,
  schedstat_domain,
};

constexpr u32 kRecordTypeLimit = raw(RecordType::schedstat_domain) + 1;

/// perf's name for a type, such as "MMAP2"; empty for a type that we do not know.
std::string_view record_type_name(RecordType type);

/// The privilege level and machine in which an address lies: the cpumode bits of a header's `misc`.
enum class CpuMode : u8 { unknown, kernel, user, hypervisor, guest_kernel, guest_user };

std::string_view cpu_mode_name(CpuMode mode);

constexpr bool is_guest(CpuMode mode) {
  return mode == CpuMode::guest_kernel || mode == CpuMode::guest_user;
}

constexpr size_t kRecordHeaderSize = 8;
constexpr size_t kMaxRecordSize = 65535;

/// A view of one record: the fields of its perf_event_header, and its body.
struct Record {
  RecordType type;
  u16 misc;
  ByteOrder order;
  /// What follows the header.
  Bytes body;

  /// The size that the header at `at` claims.
  static size_t size_at(const char* at, ByteOrder order) { return load<u16>(at + 6, order); }

  /// The caller has checked that the size is at least a header's, and that it is all there.
  static Record at(const char* at, size_t size, ByteOrder order) {
    return {load<RecordType>(at, order), load<u16>(at + 4, order), order,
            Bytes(at + kRecordHeaderSize, size - kRecordHeaderSize)};
  }
  /// The same for a record that was checked earlier. Even if its file has been changed since, the
  /// body is below 64 KiB, and so within the margin of a FileMap.
  static Record at(const char* at, ByteOrder order) {
    return {
        load<RecordType>(at, order), load<u16>(at + 4, order), order,
        Bytes(at + kRecordHeaderSize, static_cast<u16>(size_at(at, order) - kRecordHeaderSize))};
  }

  [[nodiscard]] size_t size() const { return body.size() + kRecordHeaderSize; }
  [[nodiscard]] Bytes bytes() const { return {body.data() - kRecordHeaderSize, size()}; }
  [[nodiscard]] ByteCursor cursor() const { return {body, order}; }
  [[nodiscard]] CpuMode mode() const { return static_cast<CpuMode>(misc & 7); }
  [[nodiscard]] bool from_kernel() const { return type < RecordType::attr; }
};

/// The record at the start of `bytes`, unless it is cut off or has an impossible size.
inline std::optional<Record> first_record(Bytes bytes, ByteOrder order) {
  const size_t size = bytes.size() >= kRecordHeaderSize ? Record::size_at(bytes.data(), order) : 0;
  if (size < kRecordHeaderSize || size > bytes.size()) return std::nullopt;
  return Record::at(bytes.data(), size, order);
}

/// The bytes that follow a record outside its own size: hardware trace, or tracing data.
u64 trailing_payload_size(const Record& record);

/// Calls `visit(record, offset)` for each whole record at the start of `bytes`, and returns the
/// bytes covered. It stops at a record that is cut off or has an impossible size.
template <class Visit>
size_t for_each_record(Bytes bytes, ByteOrder order, Visit&& visit) {
  size_t offset = 0;
  while (const auto record = first_record(bytes.subspan(offset), order)) {
    visit(*record, offset);
    offset += record->size();
  }
  return offset;
}

/// Writes a header, lets `write_body` append the rest, and fills in the size.
template <class WriteBody>
void encode_record(ByteWriter& out, RecordType type, u16 misc, WriteBody&& write_body) {
  const size_t start = out.size();
  out.write(type);
  out.write(misc);
  out.write(u16{0});
  write_body();
  if (out.size() - start > kMaxRecordSize) throw Error("a record would exceed 64 KiB");
  out.patch(start + 6, static_cast<u16>(out.size() - start));
}

/// A record without a body, such as PERF_RECORD_FINISHED_ROUND.
inline std::string marker_record(RecordType type, ByteOrder order = ByteOrder::native) {
  ByteWriter out(order);
  encode_record(out, type, 0, [] {});
  return out.bytes();
}

}  // namespace reperf
