#include "analysis/spans/sinks/span_timeline.h"

#include <bit>

namespace reperf {
namespace {

constexpr u64 kMostTimeBins = 320;
/// Together these keep the page of a host with a thousand vCPUs at a few megabytes.
constexpr u64 kMostTrackBins = 100'000;
constexpr u64 kMostHeatCells = 300'000;
constexpr unsigned kWidestBinBits = 62;

}  // namespace

void TimelineSink::add(std::span<const Span> spans) {
  for (const Span& span : spans) {
    if (tracks_.empty()) start_ = span.start;
    const u32 track_index = track_of(span);
    const u32 row = row_of(span.key);
    while (bin_bits_ < kWidestBinBits && bin_of(span.end) > 0 &&
           (bin_of(span.end) >= std::min(kMostTimeBins, 1 + kMostTrackBins / tracks_.size()) ||
            heat_.size() > kMostHeatCells))
      widen_bins();
    SpanTimeline::Track& track = tracks_[track_index];
    track.first = std::min(track.first, std::max(span.start, start_));
    track.last = std::max(track.last, span.end);
    if (span.tag != SpanTag::none) track.owner.tag = span.tag;
    add_times(track, span, rows_[row]);
    const auto octave = static_cast<u32>(std::bit_width(span.nanos() | 1) - 1);
    ++heat_[{track_index, row, static_cast<u32>(bin_of(span.end)), octave}];
  }
}

u32 TimelineSink::track_of(const Span& span) {
  const auto [entry, added] = track_ids_.try_emplace({span.pid, span.tid}, tracks_.size());
  if (added) tracks_.push_back({{span.pid, span.tag, span.tid}, span.end, span.end});
  return entry->second;
}

u32 TimelineSink::row_of(SpanKey key) {
  const auto [entry, added] = row_ids_.try_emplace({key.namer, key.value}, rows_.size());
  if (added) {
    Row& row = rows_.emplace_back(Row{rules_.name_of(key)});
    if (rules_.is_flagged(row.name)) row.share = SpanTimeline::kFlagged;
    if (row.name == kPauseName) row.share = SpanTimeline::kPaused;
  }
  return entry->second;
}

void TimelineSink::add_times(SpanTimeline::Track& track, const Span& span, const Row& row) const {
  const PhaseTimes times = span.inside != nullptr ? span.inside->times : PhaseTimes{};
  // The pause is a span of its own.
  Timestamp pause = span.inside != nullptr ? span.inside->pause_start.value_or(span.end) : span.end;
  Timestamp time = span.start;
  // Only their sums are known, but this is nearly always their order.
  for (const Phase phase : {Phase::kernel, Phase::user, Phase::asleep, Phase::runnable}) {
    const size_t share = phase != Phase::runnable ? row.share.value_or(raw(phase)) : raw(phase);
    u64 nanos = times.of(phase, span.nanos());
    if (time <= pause && pause - time < nanos) {
      fill(track, share, time, pause);
      nanos -= pause - time;
      time = std::exchange(pause, span.end) + span.paused_nanos;
    }
    fill(track, share, time, std::min(time + nanos, span.end));
    time = time + nanos;
  }
}

void TimelineSink::fill(SpanTimeline::Track& track, size_t share, Timestamp from,
                        Timestamp until) const {
  for (from = std::max(from, start_); from < until;) {
    const u64 bin = bin_of(from);
    const u64 nanos =
        std::min(until - from, (u64{1} << bin_bits_) - (from - start_ - (bin << bin_bits_)));
    if (bin >= track.bins.size()) track.bins.resize(bin + 1);
    track.bins[bin][share] += nanos;
    from = from + nanos;
  }
}

void TimelineSink::widen_bins() {
  ++bin_bits_;
  for (SpanTimeline::Track& track : tracks_) {
    std::vector<SpanTimeline::Shares> wider((track.bins.size() + 1) / 2);
    for (size_t bin = 0; bin < track.bins.size(); ++bin) {
      for (size_t share = 0; share < wider[0].size(); ++share)
        wider[bin / 2][share] += track.bins[bin][share];
    }
    track.bins = std::move(wider);
  }
  for (const auto& [key, count] : std::exchange(heat_, {})) {
    const auto [track, row, bin, octave] = key;
    heat_[{track, row, bin / 2, octave}] += count;
  }
}

SpanTimeline TimelineSink::take() {
  for (const auto& [key, count] : std::exchange(heat_, {})) {
    const auto [track, row, bin, octave] = key;
    tracks_[track].heat[rows_[row].name][{bin, octave}] += count;
  }
  track_ids_.clear();
  SpanTimeline timeline{start_, u64{1} << bin_bits_, std::exchange(tracks_, {})};
  for (SpanTimeline::Track& track : timeline.tracks) track.owner = owners_.numbered(track.owner);
  std::ranges::sort(timeline.tracks, {}, &SpanTimeline::Track::owner);
  return timeline;
}

}  // namespace reperf
