#include "capture/draining/batch_queue.h"

#include <map>

#include "capture/draining/native_records.h"
#include "capture/unwinding/copy_trimming.h"
#include "format/records/task_records.h"

namespace reperf {
std::string BatchQueue::spare() {
  const std::scoped_lock lock(mutex_);
  if (spares_.empty()) return {};
  std::string used = std::move(spares_.back());
  spares_.pop_back();
  return used;
}

void BatchQueue::recycle(std::string used) {
  constexpr size_t kMostSpares = 4;
  used.clear();
  const std::scoped_lock lock(mutex_);
  if (spares_.size() < kMostSpares) spares_.push_back(std::move(used));
}

void BatchQueue::push(Batch batch) {
  {
    const std::scoped_lock lock(mutex_);
    if (!batches_.empty() && size_ + batch.size() > capacity_ / 2) drop_stack_copies(batch);
    if (!batches_.empty() && size_ + batch.size() > capacity_) shed(batch);
    // Behind a backlog, small batches must not each hold a large buffer.
    if (batches_.size() > 1) batch.records.shrink_to_fit();
    size_ += batch.size();
    batches_.push_back(std::move(batch));
  }
  filled_.notify_one();
}

void BatchQueue::drop_stack_copies(Batch& batch) const {
  batch.copies.clear();
  batch.copies.shrink_to_fit();
  if (!events_.samples(PERF_SAMPLE_STACK_USER)) return;
  std::string kept;
  for_each_record(batch.records, ByteOrder::native, [&](const Record& record, size_t) {
    append_without_copy(record, events_, kept);
  });
  batch.records = std::move(kept);
}

void BatchQueue::shed(Batch& batch) {
  // An empty queue takes a batch of any size, which must not use up the room for names.
  const u64 excess = std::max<u64>(batches_.front().size(), capacity_) - capacity_;
  const bool keeps_others = size_ - excess < capacity_ + capacity_ / 4;
  ByteWriter kept;
  struct Loss {
    u64 count = 0;
    Stamp last;
  };
  std::map<Cpu, Loss> losses;
  for_each_record(batch.records, ByteOrder::native, [&](const Record& record, size_t) {
    const RecordedEvent* event = sampled_event(record, events_);
    if (event == nullptr && (keeps_others || record.type == RecordType::lost))
      return kept.append(record.bytes());
    Sample sample;
    if (event != nullptr) event->layout.decode_head(record, sample);
    const Stamp stamp =
        record.type == RecordType::sample ? Stamp(sample) : events_.stamp_of(record);
    Loss& loss = losses[stamp.cpu];
    ++loss.count;
    if (stamp.time >= loss.last.time) loss.last = stamp;
    ++dropped_[event != nullptr ? raw(event->index) : 0];
  });
  if (!batch.aux.empty()) {
    // Its samples cannot be counted without decoding it.
    ++losses[Cpu::any].count;
    ++dropped_[0];
  }
  // As the kernel does: one LOST for each CPU, at the end of its gap, with an event's id. To a
  // reader, one without an id may be about any CPU.
  const std::vector<EventId>& ids = events_.front().ids;
  for (auto& [cpu, loss] : losses) {
    loss.last.id = EventId{};
    ByteWriter trailer;
    events_.front().layout.encode_trailer(trailer, loss.last);
    encode_lost(kept, cpu != Cpu::any && !ids.empty() ? ids[0] : EventId{}, loss.count,
                trailer.bytes());
  }
  batch = {kept.bytes(), {}, batch.ends_round, batch.ends_file, {}, batch.drained_after};
}

std::optional<Batch> BatchQueue::pop() {
  std::unique_lock lock(mutex_);
  filled_.wait(lock, [&] { return closed_ || !batches_.empty(); });
  if (batches_.empty()) return std::nullopt;
  Batch batch = std::move(batches_.front());
  batches_.pop_front();
  size_ -= batch.size();
  return batch;
}

void BatchQueue::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  filled_.notify_one();
}

std::vector<u64> BatchQueue::dropped() const {
  const std::scoped_lock lock(mutex_);
  return dropped_;
}

}  // namespace reperf
