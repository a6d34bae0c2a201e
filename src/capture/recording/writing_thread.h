#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "base/threads/background.h"
#include "capture/draining/batch_queue.h"
#include "capture/recording/output_series.h"

namespace reperf {

class Sampler;

/// Takes batches off the queue and writes them, so that draining never waits for a disk.
class WritingThread {
 public:
  /// `bell` is rung when the output is full or has failed. The arguments must outlive it.
  WritingThread(BatchQueue& queue, OutputSeries& output, Sampler& sampler, const Doorbell& bell);
  ~WritingThread() { queue_.close(); }

  [[nodiscard]] bool wants_more() const { return wants_more_; }
  /// Waits until all is written. Throws if writing has failed.
  void finish();

 private:
  void work(OutputSeries& output, Sampler& sampler, const Doorbell& bell);

  BatchQueue& queue_;
  std::atomic<bool> wants_more_ = true;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace reperf
