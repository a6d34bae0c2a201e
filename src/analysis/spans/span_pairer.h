#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "analysis/spans/phase_clock.h"
#include "analysis/spans/span.h"

namespace reperf {

/// What losses have cost.
struct SpanLosses {
  u64 lost_events = 0;
  /// The spans that were left out because a loss could have touched them.
  u64 voided_spans = 0;
};

/// Pairs steps into spans. It is the one ordered stage of the span engine, used by one thread at a
/// time.
///
/// Losses are the hard part. If a span's end and the next beginning are both lost, what remains
/// looks like one long span. Each CPU has its own buffer, so a loss voids only the spans that began
/// on that CPU or take a later step on it. A buffer reports a loss only with its next record, which
/// may come after the false end has been seen elsewhere:
///
///     CPU 0   begin   (end and begin are lost)         LOST
///     CPU 1                                     end
///
/// So a span that ends on another CPU is held until the first CPU has written again, or until
/// `settle`. All other spans finish in the order of their ends.
class SpanPairer {
 public:
  struct Options {
    bool nests = false;
    /// Identities are threads, so one that turns up in another process is a reused tid.
    bool by_thread = true;
    /// Called with the first step of each identity. May be empty.
    std::function<void(const SpanStep&)> on_new_identity;
    /// Identities never exit, so each is forgotten as soon as it has no open span.
    bool forgets_closed = false;
    /// Spans get their `inside`. They must not nest.
    bool looks_inside = false;
    /// There will be steps of the scheduler, so only time asleep can make a pause.
    bool follows_scheduler = false;
  };

  explicit SpanPairer(Options options) : options_(std::move(options)) {}

  /// A suspension that is shorter than this is part of its span. Monitors stop a vCPU briefly for
  /// many small jobs.
  static constexpr u64 kShortestPause = 10 * kNanosPerMilli;

  /// Steps must come in time order. Those of the scheduler refer to `schedule`.
  void apply(std::span<const SpanStep> steps, std::span<const SchedEvent> schedule = {});

  /// Back-to-back spans, such as the states of one thread, for a caller that needs each result at
  /// once. Nothing is held back, so that caller must report each loss as soon as it has begun.
  struct Timeline {
    Timestamp start{};
    u64 losses_before = 0;
    /// Whose losses can touch the open span; Cpu::any for those of all.
    Cpu cpu = Cpu::any;
    bool open = false;
  };

  /// Finishes the timeline's span and opens the next. Returns whether there was one that no loss
  /// could have touched.
  bool restart(Timeline& line, Timestamp time, Cpu cpu) {
    const bool voided =
        line.open && line.losses_before != loss_count_ && lost_since(line.cpu, line.losses_before);
    const bool whole = line.open && !voided && line.start <= time;
    if (voided) ++losses_.voided_spans;
    line = {time, loss_count_, cpu, true};
    return whole;
  }

  /// Records were lost on this CPU, or on any if it is Cpu::any.
  void note_loss(Cpu cpu);

  /// Stops waiting for late reports of losses: finishes the held spans, and returns the losses
  /// since the last call. Open spans stay open.
  SpanLosses settle();

  /// The spans that have finished since `drop_finished`.
  std::vector<Span>& finished() { return finished_; }
  void drop_finished();

  /// Whether the identity has taken a step and has not exited since.
  [[nodiscard]] bool knows(SpanIdentity identity) const { return tracks_.contains(identity); }

 private:
  /// Bounds the memory of an identity whose ends never come. Deeper spans displace the outermost.
  static constexpr size_t kMostNested = 1 << 16;

  struct OpenSpan {
    Span span;
    Cpu cpu = Cpu::any;
    /// `loss_count_` when it began.
    u64 losses_before = 0;
  };

  enum class Suspension : u8 { none, away, just_back };

  /// The state of one identity.
  struct Track {
    SpanIdentity identity{};
    Pid pid = Pid::none;
    SpanTag tag = SpanTag::none;
    bool open = false;
    Suspension suspension = Suspension::none;
    SpanKey detail;
    /// Null unless the pairer looks inside.
    PhaseClock::Thread* clock = nullptr;
    OpenSpan innermost;
    /// The spans around it, outermost first. Empty unless `open`.
    std::vector<OpenSpan> outer;
    OpenSpan pause;
  };

  struct CpuState {
    /// `loss_count_` just after its latest loss.
    u64 last_loss = 0;
    /// Spans that began here and ended elsewhere, since this CPU last wrote.
    std::vector<Span> held;
  };

  void apply(const SpanStep& step);
  void begin(Track& track, const SpanStep& step, SpanKey key) const;
  void finish(const Track& track, const SpanStep& step);
  void finish(const Track& track, const OpenSpan& open, const SpanStep& step);
  void follow_call(Track& track, const SpanStep& step);
  void end_suspension(Track& track, const SpanStep& step);
  void apply_other(const SpanStep& step, std::span<const SchedEvent> schedule);
  static void push(Track& track);
  static void pop(Track& track);

  Track*& recent(SpanIdentity identity) { return recent_[raw(identity) % recent_.size()]; }
  Track& look_up(const SpanStep& step);
  void forget(SpanIdentity identity);

  /// Null for a CPU that is unknown or out of range.
  CpuState* state_of(Cpu cpu);
  /// Takes back the span that has just finished.
  void hold(Cpu cpu);
  void release(CpuState& cpu);
  void drop(std::vector<Span>& spans);
  [[nodiscard]] bool lost_since(Cpu cpu, u64 losses_before) const;
  /// Drops the track's spans if a loss on their own CPUs, or on `step`'s, could have touched one.
  void void_if_touched(Track& track, const SpanStep* step);

  Options options_;
  absl::node_hash_map<SpanIdentity, Track> tracks_;
  /// A cache of `tracks_`, by the low bits of the identity.
  std::array<Track*, 1024> recent_{};
  std::vector<CpuState> cpus_;
  size_t held_count_ = 0;
  /// Losses are numbered, so that a span needs one comparison to know that there was none.
  u64 loss_count_ = 0;
  u64 last_loss_anywhere_ = 0;
  u64 loss_count_when_settled_ = 0;
  bool has_final_loss_ = false;
  SpanLosses losses_;
  std::vector<Span> finished_;
  PhaseClock clock_;
};

}  // namespace reperf
