#include "format/records/task_records.h"

#include <linux/perf_event.h>
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr u16 misc_if(bool condition, u16 bit) { return condition ? bit : 0; }

}  // namespace

MmapRecord decode_mmap(const Record& record) {
  ByteCursor in = record.cursor();
  MmapRecord mmap{.extended = record.type == RecordType::mmap2,
                  .mode = record.mode(),
                  .executable = (record.misc & PERF_RECORD_MISC_MMAP_DATA) == 0,
                  .pid = in.read<Pid>(),
                  .tid = in.read<Tid>(),
                  .start = in.read<Address>(),
                  .length = in.read<u64>(),
                  .offset = in.read<FileOffset>()};
  if (mmap.extended) {
    if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      const size_t size = in.read<u8>();
      in.skip(3);
      mmap.build_id = BuildId(in.take(BuildId::kMaxSize).first(std::min(size, BuildId::kMaxSize)));
    } else {
      mmap.file = {in.read<u32>(), in.read<u32>(), in.read<u64>(), in.read<u64>()};
    }
    mmap.protection = in.read<u32>();
    mmap.flags = in.read<u32>();
  }
  mmap.path = until_nul(in.take_rest());
  return mmap;
}

CommRecord decode_comm(const Record& record) {
  ByteCursor in = record.cursor();
  return {.pid = in.read<Pid>(),
          .tid = in.read<Tid>(),
          .exec = (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0,
          .name = until_nul(in.take_rest())};
}

TaskRecord decode_task(const Record& record) {
  ByteCursor in = record.cursor();
  return {.pid = in.read<Pid>(),
          .parent_pid = in.read<Pid>(),
          .tid = in.read<Tid>(),
          .parent_tid = in.read<Tid>(),
          .time = in.read<Timestamp>(),
          .already_running = (record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0};
}

KsymbolRecord decode_ksymbol(const Record& record) {
  ByteCursor in = record.cursor();
  return {.start = in.read<Address>(),
          .length = in.read<u32>(),
          .kind = in.read<u16>(),
          .removed = (in.read<u16>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0,
          .name = until_nul(in.take_rest())};
}

u64 decode_lost_count(const Record& record) {
  ByteCursor in = record.cursor();
  if (record.type == RecordType::lost) in.skip(sizeof(EventId));
  return in.read<u64>();
}

void encode_mmap(ByteWriter& out, const MmapRecord& mmap, Bytes trailer) {
  const bool with_build_id = mmap.extended && !mmap.build_id.empty();
  const u16 misc = raw(mmap.mode) | misc_if(!mmap.executable, PERF_RECORD_MISC_MMAP_DATA) |
                   misc_if(with_build_id, PERF_RECORD_MISC_MMAP_BUILD_ID);
  encode_record(out, mmap.extended ? RecordType::mmap2 : RecordType::mmap, misc, [&] {
    out.write_all(mmap.pid, mmap.tid, mmap.start, mmap.length, mmap.offset);
    if (with_build_id) {
      out.write_all(static_cast<u8>(mmap.build_id.bytes().size()), u8{0}, u16{0});
      out.append(mmap.build_id.padded_bytes());
    } else if (mmap.extended) {
      out.write_all(mmap.file.major, mmap.file.minor, mmap.file.inode, mmap.file.generation);
    }
    if (mmap.extended) out.write_all(mmap.protection, mmap.flags);
    out.write_padded(mmap.path, 8);
    out.append(trailer);
  });
}

void encode_comm(ByteWriter& out, const CommRecord& comm, Bytes trailer) {
  encode_record(out, RecordType::comm, misc_if(comm.exec, PERF_RECORD_MISC_COMM_EXEC), [&] {
    out.write_all(comm.pid, comm.tid);
    out.write_padded(comm.name, 8);
    out.append(trailer);
  });
}

void encode_task(ByteWriter& out, RecordType type, const TaskRecord& task, Bytes trailer) {
  encode_record(out, type, misc_if(task.already_running, PERF_RECORD_MISC_FORK_EXEC), [&] {
    out.write_all(task.pid, task.parent_pid, task.tid, task.parent_tid, task.time);
    out.append(trailer);
  });
}

void encode_lost_samples(ByteWriter& out, u64 count, Bytes trailer) {
  encode_record(out, RecordType::lost_samples, 0, [&] {
    out.write(count);
    out.append(trailer);
  });
}

CgroupRecord decode_cgroup(const Record& record) {
  ByteCursor in = record.cursor();
  return {in.read<u64>(), in.read_c_string()};
}

void encode_cgroup(ByteWriter& out, const CgroupRecord& cgroup, Bytes trailer) {
  encode_record(out, RecordType::cgroup, 0, [&] {
    out.write(cgroup.id);
    out.write_padded(cgroup.path, sizeof(u64));
    out.append(trailer);
  });
}

void encode_lost(ByteWriter& out, EventId id, u64 count, Bytes trailer) {
  encode_record(out, RecordType::lost, 0, [&] {
    out.write_all(id, count);
    out.append(trailer);
  });
}

bool is_anonymous(std::string_view path) {
  // .NET compiles into a memfd, which it maps once to write and once to run.
  for (const std::string_view prefix : {"/memfd:doublemapper", "//anon", "/dev/zero",
                                        "/anon_hugepage", "/SYSV", "[heap]", "[stack", "[anon"}) {
    if (path.starts_with(prefix)) return true;
  }
  return false;
}

bool is_jitdump(std::string_view path) {
  return base_name(path).starts_with("jit-") && path.ends_with(".dump");
}

}  // namespace reperf
