#include "capture/record_tally.h"

#include "symbols/elf_file.h"
#include "symbols/file_check.h"

namespace reperf {

void RecordTally::add(Bytes records) {
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::sample) [[likely]] {
      ++samples_;
      const RecordedEvent* event = events_.of_sample(record);
      if (event == nullptr || !event->attr.samples(PERF_SAMPLE_TIME)) return;
      first_ = std::min(first_, event->layout.time_of(record));
      last_ = std::max(last_, event->layout.time_of(record));
    } else if (record.type == RecordType::mmap2 || record.type == RecordType::mmap) {
      note_mapping(decode_mmap(record));
    } else if (record.type == RecordType::lost) {
      lost_ += decode_lost_count(record);
    } else if (record.type == RecordType::throttle) {
      ++throttles_;
    }
  });
}

void RecordTally::note_mapping(const MmapRecord& mmap) {
  if (mmap.mode != CpuMode::user || !mmap.executable || !mmap.path.starts_with('/') ||
      mmap.path.starts_with("//"))
    return;
  auto entry = files_.find(mmap.path);
  if (entry == files_.end()) entry = files_.emplace(mmap.path, std::vector<MappedFile>()).first;
  for (const MappedFile& known : entry->second) {
    if (known.identity == mmap.file) return;
  }
  // The path may lead elsewhere by now, or always have, if the process has a root of its own.
  const auto file = ElfFile::open(open_regular_file(entry->first));
  const bool is_mapped_file = file && (!mmap.file.known() || is_same_file(file->fd(), mmap.file));
  entry->second.push_back({mmap.file, is_mapped_file ? file->build_id() : BuildId()});
}

void RecordTally::complete(Features& features) const {
  if (first_ <= last_) {
    features.first_sample = first_;
    features.last_sample = last_;
    features.add(Feature::sample_time);
  }
  for (const auto& [path, versions] : files_) {
    // The table has one id for a path. If several files had the path, readers go by their inodes.
    const BuildId& id = versions[0].build_id;
    if (!id.empty() && std::all_of(versions.begin(), versions.end(),
                                   [&](const MappedFile& file) { return file.build_id == id; })) {
      features.build_ids.push_back({CpuMode::user, Pid::none, id, path});
    }
  }
  if (!features.build_ids.empty()) features.add(Feature::build_id);
}

}  // namespace reperf
