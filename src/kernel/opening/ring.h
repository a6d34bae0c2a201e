#pragma once

#include <linux/perf_event.h>
#include <functional>
#include <optional>
#include <string>
#include "base/error.h"
#include "base/files/mapping.h"
#include "base/types.h"
#include "format/records/record.h"

namespace reperf {

/// With the control page, this is all that an ordinary user may lock for each CPU by default.
constexpr u64 kDefaultRingSize = 512 * kKiB;

/// Appends a record, or as much of it as is worth keeping.
using RecordCopier = std::function<void(const Record& record, std::string& out)>;

/// Takes records out of memory laid out as the kernel's ring buffer: a control page, then data
/// whose size is a power of two. One thread at a time may use it.
///
/// The kernel advances data_head as it writes, and the reader advances data_tail. Both only grow,
/// and are taken modulo the size; the bytes between them are the reader's.
class RingReader {
 public:
  RingReader(perf_event_mmap_page* control, std::span<const char> data)
      : control_(control), data_(data), least_room_(data.size()) {}

  /// Appends every record that is waiting, made contiguous, and gives its room back.
  /// Returns the number of bytes.
  size_t drain_into(std::string& records);

  /// The same through `copy`, which is given the records where they lie.
  size_t drain_into(std::string& records, const RecordCopier& copy);
  /// The same for a paused ring that is written backward and overwritten: appends the whole
  /// records that are new since the last call, oldest first.
  size_t drain_backward_into(std::string& records);

  /// The same for the ring's AUX area. Returns where in its stream the bytes start.
  u64 drain_aux_into(std::span<const char> area, std::string& bytes);

  /// The fewest free bytes that the ring has had, up to the last drain.
  [[nodiscard]] size_t least_room() const { return least_room_; }

 private:
  void note_fullness(u64 old_tail);

  perf_event_mmap_page* control_;
  std::span<const char> data_;
  size_t least_room_;
  u64 last_backward_head_ = 0;
};

/// The kernel will not give a ring of this size, but may give a smaller one.
class RingTooLarge : public Error {
 public:
  using Failure::Failure;
};

struct RingShape {
  /// These are powers of two. Only some events use an AUX area.
  size_t pages = 0;
  size_t aux_pages = 0;
  /// The kernel overwrites old records instead of dropping new ones.
  bool overwritten = false;
};

/// An event's mapped ring buffer.
class Ring {
 public:
  /// Throws if the kernel refuses.
  Ring(int fd, const RingShape& shape);
  void map_aux(size_t pages);
  /// `copy` may be empty, and is not used for an overwritten ring.
  size_t drain_into(std::string& records, const RecordCopier& copy);
  /// Appends an AUXTRACE record and its payload, if the AUX area has anything.
  void drain_aux_into(std::string& out, u32 index, Tid tid, Cpu cpu);
  /// As RingReader's. Always 0 for an overwritten ring, which drops records while it is paused to
  /// drain.
  [[nodiscard]] size_t least_room() const { return overwritten_ ? 0 : reader_.least_room(); }

 private:
  [[nodiscard]] perf_event_mmap_page* control() const;

  int fd_;
  bool overwritten_;
  Mapping mapping_;
  Mapping aux_;
  RingReader reader_;
};

size_t page_size();

}  // namespace reperf
