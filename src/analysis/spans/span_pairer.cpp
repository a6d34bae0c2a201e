#include "analysis/spans/span_pairer.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "base/strings/cpu_list.h"

namespace reperf {

[[gnu::always_inline]] inline void SpanPairer::begin(Track& track, const SpanStep& step,
                                                     SpanKey key) const {
  track.open = true;
  OpenSpan& open = track.innermost;
  open.span.start = step.time;
  open.span.key = key;
  open.span.pid = track.pid;
  open.span.tid = step.tid;
  open.span.stack = step.stack;
  open.span.paused_nanos = 0;
  open.cpu = step.cpu;
  open.losses_before = loss_count_;
  if (track.clock != nullptr) track.clock->restart();
}

[[gnu::always_inline]] inline void SpanPairer::finish(const Track& track, const SpanStep& step) {
  if (track.open) finish(track, track.innermost, step);
}

[[gnu::always_inline]] inline void SpanPairer::finish(const Track& track, const OpenSpan& open,
                                                      const SpanStep& step) {
  if (!open.span.key || step.time < open.span.start + open.span.paused_nanos) return;
  Span& span = finished_.emplace_back(open.span);
  span.end = step.time;
  if (&open != &track.pause) span.detail = track.detail;
  if (track.clock != nullptr)
    span.inside = clock_.keep(*track.clock, step.action == SpanAction::split);
  // The end may know what the beginning did not.
  span.tag = track.tag;
  if (open.span.pid == Pid::none && options_.by_thread) span.pid = track.pid;
  if (step.cpu != open.cpu) [[unlikely]] {
    hold(open.cpu);
  }
}

[[gnu::always_inline]] inline void SpanPairer::apply(const SpanStep& step) {
  // This CPU has written again with no report of a loss.
  if (held_count_ > 0 && static_cast<u32>(raw(step.cpu)) < cpus_.size() &&
      !cpus_[raw(step.cpu)].held.empty())
    release(cpus_[raw(step.cpu)]);

  Track*& cached = recent(step.identity);
  if (cached == nullptr || cached->identity != step.identity || cached->pid != step.pid)
      [[unlikely]] {
    cached = &look_up(step);
  }
  Track& track = *cached;
  if (step.tag != SpanTag::none) track.tag = step.tag;
  if (track.innermost.losses_before != loss_count_ && track.open) [[unlikely]] {
    void_if_touched(track, &step);
  }
  if (track.clock != nullptr) clock_.advance(*track.clock, step.time);
  if (step.action >= SpanAction::call_out) [[unlikely]] {
    return follow_call(track, step);
  }
  if (track.suspension != Suspension::none) [[unlikely]] {
    end_suspension(track, step);
    track.suspension = Suspension::none;
  }
  // Only `call_out` and its kin are taken outside the kernel.
  if (track.clock != nullptr) track.clock->set_in_kernel(true);

  const SpanKey key{step.namer, step.key};
  SpanKey& open_key = track.innermost.span.key;
  switch (step.action) {
    case SpanAction::begin:
      if (options_.nests && track.open) push(track);
      track.detail = {};
      return begin(track, step, key);
    case SpanAction::rekey: open_key = key; return;
    case SpanAction::detail:
      if (!track.detail) track.detail = key;
      return;
    case SpanAction::end:
      if (!open_key) open_key = key;
      finish(track, step);
      pop(track);
      if (options_.forgets_closed && !track.open) [[unlikely]] {
        forget(step.identity);
      }
      return;
    case SpanAction::claim_or_restart:
      if (track.open && !open_key) {
        open_key = key;
        return;
      }
      [[fallthrough]];
    case SpanAction::restart: finish(track, step); return begin(track, step, key);
    case SpanAction::split:
      finish(track, step);
      open_key = key;
      finish(track, step);
      return begin(track, step, {});
    default: assert(step.action == SpanAction::none);
  }
}

void SpanPairer::apply(std::span<const SpanStep> steps, std::span<const SchedEvent> schedule) {
  for (const SpanStep& step : steps) {
    if (step.action < SpanAction::loss) [[likely]] {
      apply(step);
    } else {
      apply_other(step, schedule);
    }
  }
}

[[gnu::noinline]] void SpanPairer::apply_other(const SpanStep& step,
                                               std::span<const SchedEvent> schedule) {
  if (step.action == SpanAction::schedule) {
    clock_.apply(schedule[step.key]);
  } else if (step.action == SpanAction::sample) {
    const auto found = tracks_.find(step.identity);
    if (found != tracks_.end() && found->second.clock != nullptr && step.stack != SpanStackId::none)
      found->second.clock->add({step.time, step.key, step.stack});
  } else if (step.action == SpanAction::thread_exit) {
    forget(step.identity);
  } else {
    losses_.lost_events += step.key;
    if (step.action == SpanAction::loss) note_loss(step.cpu);
    if (step.action == SpanAction::final_loss) has_final_loss_ = true;
  }
}

[[gnu::noinline]] void SpanPairer::follow_call(Track& track, const SpanStep& step) {
  const Suspension before = track.suspension;
  if (step.action == SpanAction::suspend_again && before != Suspension::just_back) return;
  end_suspension(track, step);
  const bool comes_back = step.action == SpanAction::come_back;
  if (track.clock != nullptr) track.clock->set_in_kernel(comes_back);
  if (comes_back || step.action == SpanAction::call_out) {
    track.suspension =
        comes_back && before == Suspension::away ? Suspension::just_back : Suspension::none;
    return;
  }
  track.suspension = Suspension::away;
  track.pause = {{step.time, {}, {step.namer, step.key}, track.pid, step.tid, {}, step.stack},
                 step.cpu,
                 loss_count_};
  if (track.clock != nullptr) track.clock->suspend();
}

[[gnu::noinline]] void SpanPairer::end_suspension(Track& track, const SpanStep& step) {
  if (track.suspension != Suspension::away) return;
  const OpenSpan& pause = track.pause;
  const u64 nanos = step.time > pause.span.start ? step.time - pause.span.start : 0;
  const bool is_pause =
      (options_.follows_scheduler && track.clock != nullptr ? track.clock->inside().times.asleep
                                                            : nanos) >= kShortestPause;
  if (is_pause) {
    track.innermost.span.paused_nanos += nanos;
    if (!lost_since(pause.cpu, pause.losses_before) && !lost_since(step.cpu, pause.losses_before)) {
      finish(track, pause, step);
    } else if (pause.span.key) {
      ++losses_.voided_spans;
    }
  }
  if (track.clock != nullptr)
    track.clock->resume(is_pause ? std::optional(pause.span.start) : std::nullopt);
}

void SpanPairer::drop_finished() { drop(finished_); }

void SpanPairer::drop(std::vector<Span>& spans) {
  for (const Span& span : options_.looks_inside ? std::span(spans) : std::span<Span>()) {
    if (span.inside != nullptr) clock_.release(span.inside);
  }
  spans.clear();
}

SpanLosses SpanPairer::settle() {
  if (std::exchange(has_final_loss_, false)) note_loss(Cpu::any);
  for (CpuState& cpu : cpus_) release(cpu);
  assert(held_count_ == 0);
  if (std::exchange(loss_count_when_settled_, loss_count_) != loss_count_) {
    for (auto& [identity, track] : tracks_) void_if_touched(track, nullptr);
  }
  return std::exchange(losses_, {});
}

void SpanPairer::push(Track& track) {
  if (track.outer.size() == kMostNested)
    track.outer.erase(track.outer.begin(), track.outer.begin() + kMostNested / 2);
  track.outer.push_back(track.innermost);
}

inline void SpanPairer::pop(Track& track) {
  assert(track.open || track.outer.empty());
  track.open = !track.outer.empty();
  if (!track.open) return;
  track.innermost = track.outer.back();
  track.outer.pop_back();
}

[[gnu::noinline]] SpanPairer::Track& SpanPairer::look_up(const SpanStep& step) {
  const auto [entry, added] = tracks_.try_emplace(step.identity);
  Track& track = entry->second;
  const bool reused = options_.by_thread && step.pid != track.pid && step.pid != Pid::none &&
                      track.pid != Pid::none;
  if (added || reused) {
    track = {step.identity};
    if (options_.looks_inside) track.clock = &clock_.add(step);
    if (options_.on_new_identity) options_.on_new_identity(step);
  }
  if (step.pid != Pid::none || !options_.by_thread) track.pid = step.pid;
  return track;
}

[[gnu::noinline]] void SpanPairer::forget(SpanIdentity identity) {
  const auto found = tracks_.find(identity);
  if (found == tracks_.end()) return;
  void_if_touched(found->second, nullptr);
  recent(identity) = nullptr;
  tracks_.erase(found);
  if (options_.looks_inside) clock_.forget(identity);
}

SpanPairer::CpuState* SpanPairer::state_of(Cpu cpu) {
  const auto index = static_cast<u32>(raw(cpu));
  if (index >= kMaxCpus) return nullptr;
  if (index >= cpus_.size()) cpus_.resize(index + 1);
  return &cpus_[index];
}

[[gnu::noinline]] void SpanPairer::hold(Cpu cpu) {
  CpuState* state = state_of(cpu);
  if (state == nullptr) return;
  state->held.push_back(finished_.back());
  finished_.pop_back();
  ++held_count_;
}

[[gnu::noinline]] void SpanPairer::release(CpuState& cpu) {
  assert(held_count_ >= cpu.held.size());
  finished_.insert(finished_.end(), cpu.held.begin(), cpu.held.end());
  held_count_ -= cpu.held.size();
  cpu.held.clear();
}

[[gnu::noinline]] void SpanPairer::note_loss(Cpu cpu) {
  CpuState* losing = state_of(cpu);
  (losing != nullptr ? losing->last_loss : last_loss_anywhere_) = ++loss_count_;
  for (CpuState& state : losing != nullptr ? std::span(losing, 1) : std::span(cpus_)) {
    losses_.voided_spans += state.held.size();
    held_count_ -= state.held.size();
    drop(state.held);
  }
}

bool SpanPairer::lost_since(Cpu cpu, u64 losses_before) const {
  const auto index = static_cast<u32>(raw(cpu));
  // A step whose CPU is unknown may have been on the losing one.
  if (index >= kMaxCpus) return loss_count_ > losses_before;
  return last_loss_anywhere_ > losses_before ||
         (index < cpus_.size() && cpus_[index].last_loss > losses_before);
}

[[gnu::noinline]] void SpanPairer::void_if_touched(Track& track, const SpanStep* step) {
  const auto touched = [&](const OpenSpan& open) {
    return lost_since(open.cpu, open.losses_before) ||
           (step != nullptr && lost_since(step->cpu, open.losses_before));
  };
  // Nested spans go together: with one end missing, the later ends would meet the wrong beginnings.
  if (!track.open ||
      (!touched(track.innermost) && std::none_of(track.outer.begin(), track.outer.end(), touched)))
    return;
  // Only a span that has a key, or gets one now, would have been counted.
  using enum SpanAction;
  const bool gets_key = step != nullptr && step->namer != SpanKey::kNoNamer &&
                        (step->action == rekey || step->action == end ||
                         step->action == claim_or_restart || step->action == split);
  if (gets_key || track.innermost.span.key) ++losses_.voided_spans;
  for (const OpenSpan& open : track.outer) losses_.voided_spans += open.span.key ? 1 : 0;
  track.outer.clear();
  track.open = false;
}

}  // namespace reperf
