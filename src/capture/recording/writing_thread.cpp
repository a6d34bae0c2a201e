#include "capture/recording/writing_thread.h"

#include "capture/sampling/sampler.h"

namespace reperf {

WritingThread::WritingThread(BatchQueue& queue, OutputSeries& output, Sampler& sampler,
                             const Doorbell& bell)
    : queue_(queue), thread_([this, &output, &sampler, &bell] { work(output, sampler, bell); }) {}

void WritingThread::finish() {
  queue_.close();
  thread_.join();
  if (failure_) std::rethrow_exception(failure_);
}

void WritingThread::work(OutputSeries& output, Sampler& sampler, const Doorbell& bell) {
  try {
    while (auto batch = queue_.pop()) {
      sampler.remove_duplicates(batch->records);
      output.write(*batch);
      queue_.recycle(std::move(batch->records));
      if (output.is_full() && wants_more_.exchange(false)) bell.ring();
    }
  } catch (...) {
    failure_ = std::current_exception();
    wants_more_ = false;
    bell.ring();
  }
}

}  // namespace reperf
