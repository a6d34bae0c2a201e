#include "fleet/compaction/deletions.h"

#include <thread>

#include "base/threads/parallel.h"

namespace reperf {

// Each deletion in a bucket waits for a round trip.
DeletionQueue::DeletionQueue(const StoreAddress& address, std::chrono::milliseconds grace)
    : address_(address), grace_(grace), clients_(address.is_s3() ? 16 : 1) {}

void DeletionQueue::add(std::vector<std::string> names) {
  const auto now = std::chrono::steady_clock::now();
  if (!names.empty()) batches_.push_back({now + grace_, std::move(names)});
  while (!batches_.empty() && batches_.front().due <= now) delete_oldest();
}

void DeletionQueue::drain() {
  while (!batches_.empty()) delete_oldest();
}

void DeletionQueue::delete_oldest() {
  const Batch batch = std::move(batches_.front());
  batches_.pop_front();
  std::this_thread::sleep_until(batch.due);
  const size_t threads = std::min(clients_.size(), batch.names.size());
  for (size_t thread = 0; thread < threads; ++thread)
    if (!clients_[thread]) clients_[thread] = StoreFiles::open(address_);
  parallel_for(batch.names.size(), static_cast<unsigned>(threads),
               [&](size_t item, unsigned worker) { clients_[worker]->remove(batch.names[item]); });
}

}  // namespace reperf
