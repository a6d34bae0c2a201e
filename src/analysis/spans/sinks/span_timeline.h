#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "analysis/spans/sinks/span_sink.h"
#include "analysis/spans/span_owners.h"
#include "analysis/spans/span_rules.h"

namespace reperf {

/// Spans over time, in bins of equal length.
struct SpanTimeline {
  /// A thread's time in spans is in one of these: the four phases, and then flagged spans and
  /// pauses. Waiting for a CPU counts as `runnable` in those too.
  static constexpr size_t kFlagged = kPhases.size();
  static constexpr size_t kPaused = kFlagged + 1;
  using Shares = std::array<u64, kPaused + 1>;

  /// The spans that ended in one bin, and took from 2^octave nanoseconds to twice that.
  struct Cell {
    u32 bin;
    u32 octave;
    auto operator<=>(const Cell&) const = default;
  };

  struct Track {
    SpanOwner owner;
    Timestamp first{};
    Timestamp last{};
    /// Nanoseconds, by bin. It may end early.
    std::vector<Shares> bins;
    /// Counts, by the name of the row.
    std::map<std::string, std::map<Cell, u64>> heat;
  };

  Timestamp start{};
  u64 bin_nanos = 0;
  /// In the order of their owners.
  std::vector<Track> tracks;
};

/// The sink that makes a timeline in bounded memory: the bins double in length as spans come.
class TimelineSink final : public SpanSink {
 public:
  /// The arguments must outlive it.
  TimelineSink(const SpanRules& rules, const SpanOwners& owners) : rules_(rules), owners_(owners) {}

  void add(std::span<const Span> spans) override;
  SpanTimeline take();

 private:
  struct Row {
    std::string name;
    /// Where its time goes, apart from waiting, if not to the phases.
    std::optional<size_t> share;
  };
  /// The index of a track and of a row, a bin and an octave.
  using HeatKey = std::tuple<u32, u32, u32, u32>;

  u32 track_of(const Span& span);
  u32 row_of(SpanKey key);
  void add_times(SpanTimeline::Track& track, const Span& span, const Row& row) const;
  void fill(SpanTimeline::Track& track, size_t share, Timestamp from, Timestamp until) const;
  [[nodiscard]] u64 bin_of(Timestamp time) const {
    return time > start_ ? (time - start_) >> bin_bits_ : 0;
  }
  void widen_bins();

  const SpanRules& rules_;
  const SpanOwners& owners_;
  Timestamp start_{};
  unsigned bin_bits_ = 10;
  std::vector<SpanTimeline::Track> tracks_;
  absl::flat_hash_map<std::pair<Pid, Tid>, u32> track_ids_;
  std::vector<Row> rows_;
  absl::flat_hash_map<std::pair<u8, u64>, u32> row_ids_;
  absl::flat_hash_map<HeatKey, u64> heat_;
};

}  // namespace reperf
