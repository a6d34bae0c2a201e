#include "kernel/opening/ring.h"

#include <sys/ioctl.h>
#include <unistd.h>
#include <atomic>
#include <bit>
#include <cassert>
#include <cerrno>
#include <vector>
#include "base/strings/formatted.h"
#include "format/records/record.h"
#include "kernel/machine/permissions.h"

namespace reperf {
namespace {

Mapping map_ring(int fd, size_t size, bool writable, size_t offset = 0) {
  Mapping mapping = Mapping::create(fd, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
                                    static_cast<off_t>(offset));
  if (mapping) return mapping;
  const int error = errno;
  const std::string what = formatted("cannot map a buffer of {} KiB", size / kKiB);
  if (error == EPERM)
    throw RingTooLarge(what + ": this user may lock no more memory", fix_for_locked_memory());
  if (error == ENOMEM)
    throw RingTooLarge(what + ": there is not enough memory", "Use a smaller -m.");
  throw system_error(what, error, "Use a smaller -m.");
}

void append_wrapped(std::string& out, std::span<const char> ring, u64 from, size_t size) {
  assert(std::has_single_bit(ring.size()) && size <= ring.size());
  const size_t start = from & (ring.size() - 1);
  const size_t before_wrap = std::min(size, ring.size() - start);
  out.append(&ring[start], before_wrap).append(ring.data(), size - before_wrap);
}

template <class Word>
size_t take_waiting(Word& head_word, Word& tail_word, std::span<const char> ring,
                    std::string& out) {
  // Acquire: the bytes before the head must be visible before we read them.
  const u64 head = std::atomic_ref(head_word).load(std::memory_order_acquire);
  const size_t waiting = head - tail_word;
  if (waiting == 0) return 0;
  append_wrapped(out, ring, tail_word, waiting);
  // Release: we must have finished reading before the kernel may overwrite.
  std::atomic_ref(tail_word).store(head, std::memory_order_release);
  return waiting;
}

}  // namespace

size_t page_size() { return ::sysconf(_SC_PAGESIZE); }

size_t RingReader::drain_into(std::string& records) {
  const u64 old_tail = control_->data_tail;
  const size_t size = take_waiting(control_->data_head, control_->data_tail, data_, records);
  note_fullness(old_tail);
  return size;
}

size_t RingReader::drain_into(std::string& records, const RecordCopier& copy) {
  const u64 old_tail = control_->data_tail;
  const u64 head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
  std::string wrapped;
  for (u64 tail = old_tail; tail != head;) {
    // Records are aligned, so no header wraps.
    const size_t start = tail & (data_.size() - 1);
    const size_t size = Record::size_at(&data_[start], ByteOrder::native);
    assert(size >= kRecordHeaderSize && size <= head - tail);
    // The next record is likely as long, and both its ends are read before the rest is copied.
    __builtin_prefetch(&data_[(tail + size) & (data_.size() - 1)]);
    __builtin_prefetch(&data_[(tail + 2 * size - 1) & (data_.size() - 1)]);
    const bool wraps = size > data_.size() - start;
    if (wraps) append_wrapped(wrapped, data_, tail, size);
    copy(Record::at(wraps ? wrapped.data() : &data_[start], ByteOrder::native), records);
    tail += size;
  }
  std::atomic_ref(control_->data_tail).store(head, std::memory_order_release);
  note_fullness(old_tail);
  return head - old_tail;
}

/// The kernel went on writing during the copy, so the ring was fullest just before the tail moved.
void RingReader::note_fullness(u64 old_tail) {
  const u64 fullest = std::atomic_ref(control_->data_head).load() - old_tail;
  // Once the events are off, a drain stores nothing here, so another thread may read it.
  const u64 room = data_.size() - std::min<u64>(data_.size(), fullest);
  if (room < least_room_) least_room_ = room;
}

u64 RingReader::drain_aux_into(std::span<const char> area, std::string& bytes) {
  const u64 start = control_->aux_tail;
  take_waiting(control_->aux_head, control_->aux_tail, area, bytes);
  return start;
}

size_t RingReader::drain_backward_into(std::string& records) {
  const auto head = [&] {
    return std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
  };
  const u64 newest = head();
  std::string newest_first;
  append_wrapped(newest_first, data_, newest,
                 std::min<u64>(std::exchange(last_backward_head_, newest) - newest, data_.size()));
  // A record that was begun before the pause may have overwritten the oldest meanwhile.
  newest_first.resize(std::min<u64>(newest_first.size(),
                                    data_.size() - std::min<u64>(data_.size(), newest - head())));
  std::vector<Bytes> whole;
  const size_t size =
      for_each_record(newest_first, ByteOrder::native,
                      [&](const Record& record, size_t) { whole.push_back(record.bytes()); });
  for (auto record = whole.rbegin(); record != whole.rend(); ++record)
    records.append(as_text(*record));
  return size;
}

Ring::Ring(int fd, const RingShape& shape)
    : fd_(fd),
      overwritten_(shape.overwritten),
      mapping_(map_ring(fd, (1 + shape.pages) * page_size(), !shape.overwritten)),
      reader_(control(), mapping_.bytes().subspan(page_size())) {}

perf_event_mmap_page* Ring::control() const {
  return reinterpret_cast<perf_event_mmap_page*>(mapping_.bytes().data());
}

void Ring::map_aux(size_t pages) {
  control()->aux_offset = mapping_.bytes().size();
  control()->aux_size = pages * page_size();
  aux_ = map_ring(fd_, pages * page_size(), true, mapping_.bytes().size());
}

size_t Ring::drain_into(std::string& records, const RecordCopier& copy) {
  if (!overwritten_) return copy ? reader_.drain_into(records, copy) : reader_.drain_into(records);
  ::ioctl(fd_, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
  const size_t size = reader_.drain_backward_into(records);
  ::ioctl(fd_, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
  return size;
}

void Ring::drain_aux_into(std::string& out, u32 index, Tid tid, Cpu cpu) {
  if (!aux_) return;
  std::string payload;
  const u64 offset = reader_.drain_aux_into(aux_.bytes(), payload);
  if (payload.empty()) return;
  payload.resize(round_up(payload.size(), sizeof(u64)));
  ByteWriter record;
  encode_record(record, RecordType::auxtrace, 0, [&] {
    record.write_all(u64{payload.size()}, offset, u64{0}, index, tid, cpu, u32{0});
  });
  out.append(record.bytes()).append(payload);
}

}  // namespace reperf
