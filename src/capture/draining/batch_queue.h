#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include "format/records/events/event_list.h"

namespace reperf {

/// Records on their way from the rings to the writer.
struct Batch {
  std::string records;
  /// AUXTRACE records and their payloads.
  std::string aux;
  /// It ends a round: every ring has been drained since the last batch that ended one.
  bool ends_round = false;
  /// It ends a file, or the interval of a live view.
  bool ends_file = false;
  /// The stack copies of twin events. Only a batch that ends a round has them.
  std::string copies;
  /// All records from before this time have been drained. Set only in a batch that ends a round,
  /// and only if waits are observed.
  Timestamp drained_after{};

  [[nodiscard]] size_t size() const { return records.size() + aux.size() + copies.size(); }
};

/// The bounded buffer between draining and writing. Pushing never waits: when it is half full, the
/// stack copies that were to be unwound go. When it is full, samples are dropped and reported, and
/// only much later the records that give all samples their names. Any thread may use it.
class BatchQueue {
 public:
  static constexpr u64 kDefaultCapacity = 256 * kMiB;

  BatchQueue(const EventList& events, u64 capacity)
      : events_(events), capacity_(capacity), dropped_(events.size()) {}

  /// An empty string that has been used before, if there is one: fresh memory costs page faults.
  std::string spare();
  void recycle(std::string used);

  void push(Batch batch);
  /// Waits for a batch; nothing once the queue is closed and empty.
  std::optional<Batch> pop();
  void close();

  /// By event, the records that were dropped here.
  [[nodiscard]] std::vector<u64> dropped() const;

 private:
  void drop_stack_copies(Batch& batch) const;
  void shed(Batch& batch);

  const EventList& events_;
  u64 capacity_;
  mutable std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Batch> batches_;
  std::vector<std::string> spares_;
  u64 size_ = 0;
  bool closed_ = false;
  std::vector<u64> dropped_;
};

}  // namespace reperf
