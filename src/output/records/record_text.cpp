#include "output/records/record_text.h"

#include <sys/mman.h>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/stat_records.h"
#include "format/records/task_records.h"
#include "output/script/fields/sample_details.h"

namespace reperf {
namespace {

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

std::string describe_switch(const Record& record) {
  const bool out = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
  const bool preempted = (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
  std::string direction = formatted(" {:<11}", !out ? "IN" : preempted ? "OUT preempt" : "OUT");
  if (record.type == RecordType::context_switch) return direction;
  ByteCursor in = record.cursor();
  const auto pid = in.read<i32>();
  return formatted("{}  {} pid/tid: {:5}/{:<5}", direction, out ? "next" : "prev", pid,
                   in.read<i32>());
}

std::string describe_counts_record(const Record& record) {
  if (record.type == RecordType::stat_round) {
    const StatRound round = decode_stat_round(record);
    return formatted("\n... time {}, type {}", round.elapsed_nanos,
                     round.final ? "FINAL" : "INTERVAL");
  }
  const StatRecord stat = decode_stat(record);
  return formatted("\n... id {}, cpu {}, thread {}\n... value {}, enabled {}, running {}",
                   raw(stat.count.id), raw(stat.cpu), stat.thread, stat.count.value,
                   stat.count.enabled, stat.count.running);
}

std::string describe_namespaces_record(const Record& record) {
  constexpr auto kKinds = std::to_array({"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"});
  ByteCursor in = record.cursor();
  const auto pid = in.read<i32>();
  const auto tid = in.read<i32>();
  const Words links = in.read_words(in.read<u64>(), 2);
  std::string text = formatted(" {}/{} - nr_namespaces: {}\n\t\t[", pid, tid, links.size() / 2);
  for (size_t index = 0; index < links.size() / 2; ++index) {
    if (index > 0) text += index % 4 == 0 ? ", \n\t\t " : ", ";
    text += formatted("{}/{}: {}/{}", index, index < kKinds.size() ? kKinds[index] : "UNKNOWN",
                      links[2 * index], prefixed_hex(links[2 * index + 1]));
  }
  return text + ']';
}

std::string describe_bpf_event(const Record& record) {
  ByteCursor in = record.cursor();
  const auto type = in.read<u16>();
  const auto flags = in.read<u16>();
  return formatted(" type {}, flags {}, id {}", type, flags, in.read<u32>());
}

std::string describe_text_poke(const Record& record, const AddressNamer& namer) {
  constexpr size_t kPerLine = 16;
  ByteCursor in = record.cursor();
  const auto address = in.read<Address>();
  const auto old_size = in.read<u16>();
  const auto new_size = in.read<u16>();
  TextBuffer out;
  out.put(formatted(" {:x} {} old len {} new len {}", raw(address), namer ? namer(address) : "",
                    old_size, new_size));
  const auto write_lines = [&](std::string_view which, Bytes bytes) {
    for (size_t at = 0; at < bytes.size(); at += kPerLine) {
      out.put(formatted("\n{:>15} bytes:", which));
      write_spaced_hex(out, bytes.subspan(at, std::min(kPerLine, bytes.size() - at)));
    }
  };
  write_lines("Old", in.take(old_size));
  write_lines("New", in.take(new_size));
  return std::string(out.text());
}

std::string describe_body(const Record& record, const AddressNamer& namer) {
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
    case RecordType::context_switch:
    case RecordType::switch_cpu_wide: return describe_switch(record);
    case RecordType::lost:
    case RecordType::lost_samples: return formatted(" lost {}", decode_lost_count(record));
    case RecordType::ksymbol: {
      const KsymbolRecord symbol = decode_ksymbol(record);
      return formatted(" addr {:x} len {} type {} flags {:#x} name {}", raw(symbol.start),
                       symbol.length, symbol.kind, symbol.removed ? 1 : 0, printable(symbol.name));
    }
    case RecordType::cgroup: {
      const CgroupRecord cgroup = decode_cgroup(record);
      return formatted(" cgroup: {} {}", cgroup.id, printable(cgroup.path));
    }
    case RecordType::namespaces: return describe_namespaces_record(record);
    case RecordType::bpf_event: return describe_bpf_event(record);
    case RecordType::text_poke: return describe_text_poke(record, namer);
    case RecordType::auxtrace: return formatted(" size: {:#x}", trailing_payload_size(record));
    case RecordType::stat:
    case RecordType::stat_round: return describe_counts_record(record);
    default: return {};
  }
}

}  // namespace

std::string describe_record(const Record& record, const AddressNamer& namer) {
  const std::string_view name = record_type_name(record.type);
  return formatted("PERF_RECORD_{}{}", name.empty() ? "UNKNOWN" : name,
                   describe_body(record, namer));
}

}  // namespace reperf
