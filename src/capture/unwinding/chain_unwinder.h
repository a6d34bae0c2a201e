#pragma once

#include <deque>
#include "capture/draining/batch_queue.h"
#include "capture/recording/history_feed.h"
#include "capture/sampling/sampler.h"
#include "capture/unwinding/twin_pairing.h"
#include "capture/waits/wait_converter.h"
#include "unwind/unwinder.h"

namespace reperf {

/// Turns the samples that a sampler drains into those that it describes: each copy of a stack
/// becomes an ordinary call chain, and the sample's header says how unwinding ended. A sample
/// without a copy keeps the kernel's chain of frame pointers. If waits are observed, a
/// WaitConverter then has its turn.
///
/// One thread at a time may use it. It shares a large round among threads of its own.
class ChainUnwinder {
 public:
  /// `capture` is the sampler's description. The sampler must outlive it.
  ChainUnwinder(const Sampler& sampler, const Recording& capture, unsigned jobs);

  /// Takes in the records that change tasks and mappings, or that identify binaries.
  void observe(Bytes records);
  /// A sample's mappings may be in any batch of its round, so this holds batches back, and appends
  /// them to the one that ends the round. Returns whether `batch` is that one.
  bool gather(Batch& batch);
  /// Observes a whole round, and rewrites its samples.
  void unwind(Batch& round);
  /// Says what share of the samples went without a copy, and why waits are not exact; empty if all
  /// is well.
  [[nodiscard]] std::string note() const;

 private:
  struct Worker {
    Unwinder unwinder;
    std::vector<Frame> frames;
    std::vector<u64> chain;
    std::vector<u64> registers;
    ByteWriter out;
    u64 copied = 0;
  };

  void add_workers(size_t count);
  void rewrite_round(Batch& round);
  void rewrite(Bytes records, Worker& worker) const;
  SharedChain unwind_sleeper(Task task, Timestamp time, const SleeperStack& stack);
  static std::optional<StackEnd> unwind_sample(Sample& sample, const EventAttr& attr,
                                               Resolver& resolver, Worker& worker);

  const EventList& drained_events_;
  EventList stored_events_;
  HistoryFeed feed_;
  unsigned jobs_;
  std::optional<TwinPairing> twins_;
  const WaitWatcher* watcher_;
  std::optional<WaitConverter> waits_;
  std::deque<Worker> workers_;
  Batch gathered_;
  u64 samples_ = 0;
  u64 copied_ = 0;
};

}  // namespace reperf
