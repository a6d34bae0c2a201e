#include "output/record_text.h"

#include <sys/mman.h>

#include "base/formatted.h"
#include "base/text.h"
#include "format/task_records.h"

namespace reperf {
namespace {

std::string prefixed_hex(u64 value) { return value == 0 ? "0" : formatted("{:#x}", value); }

std::string describe_mmap(const MmapRecord& mmap) {
  const std::string range =
      formatted(" {}/{}: [{}({}) @ {}", raw(mmap.pid), raw(mmap.tid), prefixed_hex(raw(mmap.start)),
                prefixed_hex(mmap.length), prefixed_hex(raw(mmap.offset)));
  if (!mmap.extended)
    return formatted("{}]: {} {}", range, mmap.executable ? 'x' : 'r', printable(mmap.path));
  const FileIdentity& file = mmap.file;
  const std::string identity =
      mmap.build_id.empty()
          ? formatted("{:02x}:{:02x} {} {}", file.major, file.minor, file.inode, file.generation)
          : formatted("<{}>", mmap.build_id.hex());
  const auto right = [&](u32 bit, char letter) {
    return (mmap.protection & bit) != 0 ? letter : '-';
  };
  return formatted("{} {}]: {}{}{}{} {}", range, identity, right(PROT_READ, 'r'),
                   right(PROT_WRITE, 'w'), right(PROT_EXEC, 'x'),
                   (mmap.flags & MAP_SHARED) != 0 ? 's' : 'p', printable(mmap.path));
}

std::string describe_body(const Record& record) {
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2: return describe_mmap(decode_mmap(record));
    case RecordType::comm: {
      const CommRecord comm = decode_comm(record);
      return formatted("{}: {}:{}/{}", comm.exec ? " exec" : "", printable(comm.name),
                       raw(comm.pid), raw(comm.tid));
    }
    case RecordType::fork:
    case RecordType::exit: {
      const TaskRecord task = decode_task(record);
      return formatted("({}:{}):({}:{})", raw(task.pid), raw(task.tid), raw(task.parent_pid),
                       raw(task.parent_tid));
    }
    default: return {};
  }
}

}  // namespace

std::string describe_record(const Record& record) {
  return formatted("PERF_RECORD_{}{}", record_type_name(record.type), describe_body(record));
}

}  // namespace reperf
