#pragma once

#include <chrono>
#include <deque>
#include <vector>

#include "fleet/store/store_files.h"

namespace reperf {

/// Deletes files after a grace, in which queries that have listed them can end. What is left in
/// the queue stays in the store, for the next compaction to find.
class DeletionQueue {
 public:
  DeletionQueue(const StoreAddress& address, std::chrono::milliseconds grace);

  /// Also deletes those that are due.
  void add(std::vector<std::string> names);
  /// Waits until all are due, and deletes them.
  void drain();

 private:
  struct Batch {
    std::chrono::steady_clock::time_point due;
    std::vector<std::string> names;
  };

  void delete_oldest();

  StoreAddress address_;
  std::chrono::milliseconds grace_;
  std::deque<Batch> batches_;
  /// One for each thread, once it has work.
  std::vector<std::unique_ptr<StoreFiles>> clients_;
};

}  // namespace reperf
