#include "capture/names/copied_text_watch.h"

#include <sys/mman.h>
#include <set>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/names/mapped_file.h"
#include "kernel/machine/procfs.h"
#include "kernel/opening/ring.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/elf/load_segments.h"

namespace reperf {
namespace {

/// Loaders unlink their files in hugetlbfs, or else keep them under such a name.
bool may_hold_copy(const MmapRecord& mmap) {
  return mmap.executable &&
         (is_anonymous(mmap.path) || mmap.path.ends_with(" (deleted)") ||
          (mmap.flags & MAP_HUGETLB) != 0 || mmap.path.starts_with("/dev/hugepages/"));
}

bool is_named_file(const MmapRecord& mmap) {
  return mmap.path.starts_with('/') && !is_anonymous(mmap.path);
}

/// Where the text of the file would be, by another of its mappings. Segments share pages of the
/// file, so only the header and the data can be told by their offsets.
std::optional<MmapRecord> text_beside(const MmapRecord& anchor) {
  const bool is_data = (anchor.protection & PROT_WRITE) != 0;
  if (!is_data && anchor.offset != FileOffset{0}) return std::nullopt;
  const auto file = ElfFile::open(open_mapped_file(anchor));
  const std::vector<LoadSegment> segments =
      file ? load_segments(*file) : std::vector<LoadSegment>();
  const auto text =
      std::find_if(segments.begin(), segments.end(), std::mem_fn(&LoadSegment::is_text));
  if (text == segments.end()) return std::nullopt;
  const LoadSegment& own = is_data ? segments.back() : segments.front();
  if (own.writable != is_data) return std::nullopt;
  const u64 bias = raw(anchor.start) - raw(anchor.offset) + raw(own.offset) - raw(own.address);
  const u64 slack = raw(text->offset) % page_size();
  MmapRecord result = anchor;
  result.executable = true;
  result.protection = PROT_READ | PROT_EXEC;
  result.start = Address{bias + raw(text->address) - slack};
  result.offset = FileOffset{raw(text->offset) - slack};
  result.length = round_up(slack + text->size, page_size());
  return result;
}

/// The paths point into `maps`.
std::vector<MmapRecord> find_copied_text(Pid pid, std::string_view maps) {
  std::vector<MmapRecord> files;
  std::vector<MmapRecord> copies;
  // Only the files next to a possible copy are opened.
  std::set<u64> neighbours;
  bool follows_copy = false;
  for (const std::string_view line : split(maps, "\n")) {
    auto mmap = parse_maps_line(line);
    if (!mmap) continue;
    mmap->pid = pid;
    mmap->tid = main_thread(pid);
    if (may_hold_copy(*mmap)) {
      copies.push_back(*mmap);
      if (!files.empty()) neighbours.insert(files.back().file.inode);
      follows_copy = true;
    } else if (is_named_file(*mmap)) {
      files.push_back(*mmap);
      if (std::exchange(follows_copy, false)) neighbours.insert(mmap->file.inode);
    }
  }
  std::vector<MmapRecord> found;
  for (const MmapRecord& anchor : files) {
    const auto text = neighbours.contains(anchor.file.inode) ? text_beside(anchor) : std::nullopt;
    if (!text) continue;
    for (const MmapRecord& copy : copies) {
      MmapRecord part = *text;
      part.start = std::max(text->start, copy.start);
      const Address end = std::min(text->start + text->length, copy.start + copy.length);
      if (end <= part.start || copy.file.inode == anchor.file.inode) continue;
      part.length = end - part.start;
      part.offset = text->offset + (part.start - text->start);
      if (std::find(found.begin(), found.end(), part) == found.end()) found.push_back(part);
    }
  }
  return found;
}

}  // namespace

bool CopiedTextWatch::take_overlapped(const MmapRecord& mmap) {
  const auto process = text_.find(mmap.pid);
  if (process == text_.end()) return false;
  std::vector<Range> rest;
  const Address end = mmap.start + mmap.length;
  const size_t taken = std::erase_if(process->second, [&](const Range& range) {
    if (range.end <= mmap.start || end <= range.start) return false;
    if (range.start < mmap.start) rest.push_back({range.start, mmap.start});
    if (end < range.end) rest.push_back({end, range.end});
    return true;
  });
  process->second.insert(process->second.end(), rest.begin(), rest.end());
  return taken > 0;
}

std::string CopiedTextWatch::corrections(Bytes records) {
  const std::scoped_lock lock(mutex_);
  const bool were_running = std::exchange(is_first_call_, false);
  // Rings are drained one after another, so the file's record may come after that of its copy.
  std::vector<Record> suspects;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    if (record.type == RecordType::exit) {
      text_.erase(decode_task(record).pid);
    } else if (record.type == RecordType::mmap2 || record.type == RecordType::mmap) {
      const MmapRecord mmap = decode_mmap(record);
      if (may_hold_copy(mmap)) {
        suspects.push_back(record);
      } else if (is_named_file(mmap)) {
        take_overlapped(mmap);
        text_[mmap.pid].push_back({mmap.start, mmap.start + mmap.length});
      }
    }
  });
  ByteWriter out;
  std::set<Pid> asked;
  for (const Record& record : suspects) {
    const MmapRecord mmap = decode_mmap(record);
    if (!(were_running ? asked.insert(mmap.pid).second : take_overlapped(mmap))) continue;
    const std::string maps = read_file(formatted("/proc/{}/maps", raw(mmap.pid))).value_or("");
    for (const MmapRecord& text : find_copied_text(mmap.pid, maps)) {
      // With the same time, it takes effect right after the record that it corrects.
      encode_mmap(out, text, record.bytes().last(trailer_size_));
      take_overlapped(text);
      text_[mmap.pid].push_back({text.start, text.start + text.length});
    }
  }
  return out.bytes();
}

}  // namespace reperf
