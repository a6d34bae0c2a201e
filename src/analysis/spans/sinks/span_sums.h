#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "analysis/spans/sinks/span_sink.h"
#include "analysis/spans/sinks/span_table.h"
#include "analysis/spans/span_rules.h"
#include "base/index_table.h"

namespace reperf {

/// The sink that sums durations by key and by owner, in bounded memory.
class SpanSums final : public SpanSink {
 public:
  /// What happened inside the spans of a sum.
  struct Insides {
    PhaseTimes times;
    HolderList holders;
    Durations wakeups;
    Timestamp first_start{~u64{0}};
    Timestamp last_end{};
  };

  /// The sum of one key and detail for one process or thread, or for all.
  struct Sum {
    SpanKey key;
    SpanKey detail;
    /// The tid or the pid that the grouping goes by.
    i32 group = 0;
    /// Of its first span, except that the tag is the latest.
    SpanOwner owner;
    Durations durations;
    /// Null without `breaks_down`.
    std::unique_ptr<Insides> insides;
  };

  /// Stands for all values of a detail once there are too many sums.
  static constexpr u64 kOtherDetails = ~u64{0};

  /// `name_owner` is called with the first span of each sum. With `distributions`, the sums keep
  /// what percentiles and histograms need.
  SpanSums(SpanGrouping grouping, bool distributions, bool breaks_down,
           std::function<std::string(const Span&)> name_owner)
      : grouping_(grouping),
        distributions_(distributions),
        breaks_down_(breaks_down),
        name_owner_(std::move(name_owner)) {}

  void add(std::span<const Span> spans) override;

  /// The sums since the last call, in the order of their first spans.
  std::vector<Sum> take();

 private:
  /// Keys beyond this many share a sum without a key, whatever a field holds. Details give way
  /// first, at half of it.
  static constexpr size_t kMostSums = 1 << 18;
  /// Distributions get many durations at once, since passing records push them out of the cache.
  static constexpr size_t kMostPending = 1 << 15;

  u32 index_of(const Span& span, SpanKey key, SpanKey detail);
  u32 add_sum(const Span& span, SpanKey key, SpanKey detail, i32 group, u32 hash);
  static void add_inside(Insides& sum, const Span& span);
  void add_pending();

  SpanGrouping grouping_;
  bool distributions_;
  bool breaks_down_;
  std::function<std::string(const Span&)> name_owner_;
  std::vector<Sum> sums_;
  IndexTable indexes_;
  /// Indexes of sums, and durations that are still to be added to them.
  std::vector<std::pair<u32, u64>> pending_;
};

}  // namespace reperf
