#include "capture/unwinding/twin_pairing.h"

#include <algorithm>
#include "capture/draining/native_records.h"

namespace reperf {
namespace {

/// A sample or a copy.
struct TwinHit {
  size_t twin;
  Tid tid;
  Timestamp time;
  bool is_sample;
  Record record;
};

}  // namespace

bool TwinPairing::pair(Bytes records, std::string copies) {
  copy_of_sample_.clear();
  const size_t old_size = left_.size();
  copies_ = old_size == 0 ? std::move(copies) : std::exchange(left_, {}) + copies;
  if (copies_.empty()) return false;

  std::vector<TwinHit> hits;
  const auto add = [&](size_t twin, const RecordedEvent& event, const Record& record,
                       bool is_sample) {
    hits.push_back(
        {twin, event.layout.tid_of(record), event.layout.time_of(record), is_sample, record});
  };
  for_each_record(copies_, ByteOrder::native, [&](const Record& record, size_t) {
    if (const RecordedEvent* twin = twins_.events().of_sample(record))
      add(raw(twin->index), *twin, record, false);
  });
  const std::vector<size_t>& twinned = twins_.twinned();
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    const RecordedEvent* event = sampled_event(record, events_);
    if (event == nullptr) return;
    const auto twin = std::ranges::find(twinned, raw(event->index));
    if (twin != twinned.end()) add(twin - twinned.begin(), *event, record, true);
  });
  std::ranges::sort(hits, {}, [](const TwinHit& hit) {
    return std::tuple(hit.twin, hit.tid, hit.time, hit.is_sample);
  });

  for (auto hit = hits.begin(); hit != hits.end(); ++hit) {
    if (hit->is_sample) continue;
    const auto next = hit + 1;
    if (next != hits.end() && next->is_sample && next->twin == hit->twin && next->tid == hit->tid) {
      copy_of_sample_.emplace(next->record.body.data(), hit->record);
    } else if (hit->record.body.data() >= copies_.data() + old_size) {
      left_.append(as_text(hit->record.bytes()));
    }
  }
  return !copy_of_sample_.empty();
}

void TwinPairing::complete(const Record& record, Sample& sample) const {
  const auto found = copy_of_sample_.find(record.body.data());
  if (found == copy_of_sample_.end()) return;
  Sample copy;
  twins_.events().of_sample(found->second)->layout.decode_tail(found->second, copy);
  sample.user_regs = copy.user_regs;
  sample.user_stack = copy.user_stack;
  sample.user_stack_used = copy.user_stack_used;
}

}  // namespace reperf
