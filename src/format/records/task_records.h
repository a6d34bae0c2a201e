#pragma once

// The records that say which tasks exist and what they have mapped, and those that report loss.
// Decoded names point into the record. Encoders take the trailer as bytes.

#include "format/records/build_id.h"
#include "format/records/record.h"

namespace reperf {

/// The file behind a mapping. All zero if the recording does not say.
struct FileIdentity {
  u32 major = 0;
  u32 minor = 0;
  u64 inode = 0;
  /// Tells apart files that reuse an inode number; 0 if unknown.
  u64 generation = 0;

  [[nodiscard]] bool known() const { return inode != 0; }
  bool operator==(const FileIdentity&) const = default;
};

/// PERF_RECORD_MMAP or PERF_RECORD_MMAP2.
struct MmapRecord {
  /// MMAP2, which adds the file's identity and the protection.
  bool extended = true;
  CpuMode mode = CpuMode::user;
  bool executable = true;
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  Address start{};
  u64 length = 0;
  FileOffset offset{};
  /// A record has either a file identity or a build id.
  FileIdentity file;
  BuildId build_id;
  u32 protection = 0;
  u32 flags = 0;
  std::string_view path;

  bool operator==(const MmapRecord&) const = default;
};

/// PERF_RECORD_COMM: a thread got a new name, by exec or by prctl.
struct CommRecord {
  Pid pid = Pid::none;
  Tid tid = Tid::none;
  bool exec = false;
  std::string_view name;

  bool operator==(const CommRecord&) const = default;
};

/// PERF_RECORD_FORK or PERF_RECORD_EXIT.
struct TaskRecord {
  Pid pid = Pid::none;
  Pid parent_pid = Pid::none;
  Tid tid = Tid::none;
  Tid parent_tid = Tid::none;
  Timestamp time{};
  /// The task was found running, so it does not start with its parent's mappings.
  bool already_running = false;

  bool operator==(const TaskRecord&) const = default;
};

/// PERF_RECORD_KSYMBOL: code that the kernel generated, such as a BPF program.
struct KsymbolRecord {
  Address start{};
  u32 length = 0;
  u16 kind = 0;
  bool removed = false;
  std::string_view name;
};

struct CgroupRecord {
  u64 id = 0;
  std::string_view path;
};

CgroupRecord decode_cgroup(const Record& record);
MmapRecord decode_mmap(const Record& record);
CommRecord decode_comm(const Record& record);
TaskRecord decode_task(const Record& record);
KsymbolRecord decode_ksymbol(const Record& record);
/// The count in a LOST or LOST_SAMPLES record.
u64 decode_lost_count(const Record& record);

void encode_mmap(ByteWriter& out, const MmapRecord& mmap, Bytes trailer);
void encode_comm(ByteWriter& out, const CommRecord& comm, Bytes trailer);
void encode_task(ByteWriter& out, RecordType type, const TaskRecord& task, Bytes trailer);
void encode_cgroup(ByteWriter& out, const CgroupRecord& cgroup, Bytes trailer);
void encode_lost(ByteWriter& out, EventId id, u64 count, Bytes trailer);
void encode_lost_samples(ByteWriter& out, u64 count, Bytes trailer);

/// Whether a mapping's path stands for memory with no file behind it.
bool is_anonymous(std::string_view path);
/// Whether a mapping's path is that of a jitdump file, which a JIT maps only to announce it.
bool is_jitdump(std::string_view path);

}  // namespace reperf
