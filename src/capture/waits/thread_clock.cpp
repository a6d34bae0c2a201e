#include "capture/waits/thread_clock.h"

#include <algorithm>
#include "unwind/stack_end.h"

namespace reperf {
namespace {

/// Enough claims that chance plays little part, and few enough that they are near in time.
constexpr size_t kClaimsPerSettling = 16;
/// How far ticks may be ahead of the scheduler's totals.
constexpr i64 kMostRunningDebt = 30 * kNanosPerMilli;

u64 take_credit(i64& owed) {
  const i64 credit = std::max<i64>(owed, 0);
  owed -= credit;
  return credit;
}

}  // namespace

void ThreadClock::write(LifeInterval interval) const {
  if (interval.nanos == 0 && !interval.ends_wait) return;
  interval.task = task_;
  interval.cpu = cpu_;
  interval.cgroup = cgroup_;
  setting_->write(interval);
}

i64 ThreadClock::advance(Timestamp now) {
  return static_cast<i64>(now - std::exchange(since_, now));
}

void ThreadClock::start(Timestamp now) {
  if (has_exited()) return;
  const bool sees_wakes = sees_wakes_;
  SharedChain last_look = std::move(last_look_);
  *this = ThreadClock(*setting_, task_, now);
  sees_wakes_ = sees_wakes;
  last_look_ = std::move(last_look);
}

void ThreadClock::begin_life(Timestamp now, Tid parent) {
  wait_ = {.start = now, .waker = parent};
  if (setting_->reports_switches) {
    phase_ = Phase::waiting;
  } else {
    totals_.emplace();
  }
}

bool ThreadClock::needs_look() const {
  if (phase_ != Phase::waiting) return phase_ == Phase::unknown;
  return wait_.state != ThreadState::runnable && wait_.asleep_until == Timestamp{} &&
         (!wait_.chain || (wait_.chain->misc & kStackEndBits) == 0);
}

void ThreadClock::apply(const WaitStep& step) {
  using Kind = WaitStep::Kind;
  if (has_exited()) return;
  const Timestamp now = std::max(step.time, since_);
  if (step.kind == Kind::tick || step.kind == Kind::leave) cgroup_ = step.cgroup;
  if (step.cpu != Cpu::any) cpu_ = step.cpu;
  switch (step.kind) {
    case Kind::tick: return tick(step, now);
    case Kind::leave:
      leaving_ = {.state = step.state, .is_traced = true, .chain = step.chain};
      return;
    case Kind::switch_out: return switch_out(step, now);
    case Kind::switch_in: return switch_in(now);
    case Kind::look: return look(step, now);
    case Kind::exec: return exec(now);
    default:
      // perf forgets a thread at its exit, so the last samples must come before that.
      close(std::max(since_, Timestamp{raw(now) - 1}));
      phase_ = Phase::exited;
      last_tick_ = last_look_ = nullptr;
  }
}

void ThreadClock::tick(const WaitStep& step, Timestamp now) {
  // Its switch to the CPU was lost.
  if (phase_ == Phase::waiting) close(std::max(since_, Timestamp{raw(now) - step.tick_nanos}));
  // After a change of clocks, the time since the last tick may be the sum of both periods.
  const u64 earlier = std::exchange(tick_nanos_, step.tick_nanos);
  const u64 tick = step.tick_nanos + (earlier != step.tick_nanos && last_tick_ ? earlier : 0);
  last_tick_ = step.chain;
  if (!setting_->reports_switches) {
    if (running_owed_ < -kMostRunningDebt) return;
    running_owed_ -= static_cast<i64>(tick_nanos_);
    return write({.end = now, .nanos = tick_nanos_, .chain = step.chain});
  }
  phase_ = Phase::running;
  running_owed_ += advance(now);
  const u64 nanos = take_credit(running_owed_);
  // The clock ticks evenly while the thread runs, so missing ticks fell in the kernel.
  const u64 own =
      setting_->ticks_in_kernel ? nanos : nanos / std::max<u64>(1, (nanos + tick / 2) / tick);
  write({.end = Timestamp{raw(now) - own}, .nanos = nanos - own, .mark = Mark::unsampled_kernel});
  write({.end = now, .nanos = own, .chain = step.chain});
}

void ThreadClock::switch_out(const WaitStep& step, Timestamp now) {
  if (phase_ == Phase::waiting) close(now);
  running_owed_ += advance(now);
  phase_ = Phase::waiting;
  totals_.reset();
  // Without sched_switch, the last tick is the best guess at where it was preempted.
  wait_ = std::exchange(leaving_, {})
              .value_or(Wait{.state = step.state,
                             .chain = step.state == ThreadState::runnable ? last_tick_ : nullptr});
  wait_.start = now;
  wait_.is_voluntary = wait_.state != ThreadState::runnable;
}

void ThreadClock::switch_in(Timestamp now) {
  if (phase_ == Phase::waiting && wait_.state != ThreadState::runnable && early_waker_ &&
      wait_.asleep_until == Timestamp{}) {
    share_stack(now);
    wait_.state = ThreadState::runnable;
    wait_.waker = *early_waker_;
  }
  early_waker_.reset();
  if (phase_ == Phase::waiting) {
    settle_wait(now, true);
  } else if (phase_ == Phase::unknown) {
    bridge(now);
  } else {
    asleep_owed_ += advance(now);
  }
  phase_ = Phase::running;
  totals_.reset();
}

void ThreadClock::be_woken(Timestamp now, Tid waker) {
  now = std::max(now, since_);
  if (phase_ == Phase::unknown) {
    // It may only have been on its way to sleep, and then no switch to the CPU follows.
    if (running_owed_ < 0 || totals_) return;
    wait_ = {.state = ThreadState::sleeping, .is_voluntary = true, .start = since_};
    phase_ = Phase::waiting;
  }
  if (phase_ == Phase::running) early_waker_ = waker;
  if (phase_ != Phase::waiting || wait_.state == ThreadState::runnable) return;
  share_stack(now);
  write_wait(now, wait_.state, false);
  wait_.state = ThreadState::runnable;
  wait_.waker = waker;
}

void ThreadClock::share_stack(Timestamp now) {
  // By then, looks have stopped coming or the thread does something else.
  constexpr u64 kMostLentIntervals = 8;
  const u64 length = now - wait_.start;
  if (length > 2 * look_interval_) return;
  if (wait_.chain) {
    lent_ = {wait_.chain, wait_.state, kMostLentIntervals * look_interval_};
  } else if (length <= lent_.nanos) {
    lent_.nanos -= length;
    wait_.chain = lent_.chain;
    wait_.state = lent_.state;
  }
}

void ThreadClock::wake_another(Timestamp now) {
  if (has_exited() && now > since_)
    write({.end = now, .nanos = static_cast<u64>(advance(now)), .mark = Mark::exiting});
}

void ThreadClock::write_wait(Timestamp until, ThreadState state, bool ends) {
  const Tid waker = std::exchange(wait_.waker, Tid::none);
  const auto nanos = static_cast<u64>(advance(std::max(until, since_)));
  write({.end = since_,
         .nanos = nanos,
         .mark = mark_of(state),
         .chain = wait_.chain,
         .note = WallNote{std::max(raw(waker), 0)},
         .is_voluntary = wait_.is_voluntary,
         .ends_wait = ends && wait_.is_voluntary});
}

void ThreadClock::settle_wait(Timestamp now, bool ends) {
  if (wait_.state == ThreadState::runnable || (sees_wakes_ && !ends))
    return write_wait(now, wait_.state, ends);
  if (!ends) return write_wait(wait_.asleep_until, wait_.state, false);
  const u64 length = now - wait_.start;
  const bool is_short = length < look_interval_ && since_ == wait_.start;
  if (is_short && !wait_.chain) {
    asleep_owed_ += advance(now);
    return;
  }
  write_wait(wait_.asleep_until, wait_.state, false);
  write_wait(now, ThreadState::sleeping_or_runnable, true);
  if (is_short && !sees_wakes_)
    claim(wait_.chain, ThreadState::sleeping_or_runnable, look_interval_ - length, now);
}

void ThreadClock::look(const WaitStep& step, Timestamp now) {
  const bool is_asleep = step.state != ThreadState::runnable;
  remember_look(step);
  const SharedChain chain = step.look->stack || step.look->in_same_place ? last_look_ : nullptr;
  look_interval_ = step.look->interval_nanos;
  if (phase_ == Phase::unknown) {
    // Had it switched since the phase became unknown, the kernel would have said so.
    if (!setting_->reports_switches || totals_) estimate(step, now);
    if (!setting_->reports_switches || !is_asleep) return;
    phase_ = Phase::waiting;
    totals_.reset();
    wait_ = {.state = step.state, .is_voluntary = true, .start = since_};
  }
  if (phase_ != Phase::waiting || wait_.state == ThreadState::runnable || step.time < wait_.start)
    return;
  if (is_asleep) {
    if (chain && (!wait_.chain || (wait_.chain->misc & kStackEndBits) == 0)) wait_.chain = chain;
    if (!wait_.is_traced) wait_.state = step.state;
    wait_.asleep_until = now;
  } else if (!sees_wakes_ && wait_.asleep_until != Timestamp{}) {
    write_wait(wait_.asleep_until, wait_.state, false);
    write_wait(now, ThreadState::sleeping_or_runnable, false);
    wait_.state = ThreadState::runnable;
  }
}

void ThreadClock::estimate(const WaitStep& step, Timestamp now) {
  const SchedulerTotals& totals = step.look->totals;
  const u64 elapsed = now - since_;
  if (totals_) {
    const auto running = static_cast<i64>(totals.running_nanos - totals_->running_nanos);
    const auto runnable = static_cast<i64>(totals.runnable_nanos - totals_->runnable_nanos);
    running_owed_ += running;
    runnable_owed_ += runnable;
    asleep_owed_ += advance(now) - running - runnable;
  } else {
    bridge(now);
  }
  totals_ = totals;
  if (step.state != ThreadState::runnable)
    claim(step.look->stack || step.look->in_same_place ? last_look_ : nullptr, step.state, elapsed,
          now);
}

void ThreadClock::bridge(Timestamp now) {
  const i64 elapsed = advance(now);
  const i64 running = std::clamp<i64>(-running_owed_, 0, elapsed);
  running_owed_ += running;
  asleep_owed_ += elapsed - running;
}

void ThreadClock::claim(SharedChain chain, ThreadState state, u64 nanos, Timestamp now) {
  if (!claims_.empty() && claims_.back().chain == chain && claims_.back().state == state) {
    claims_.back().nanos += nanos;
    return;
  }
  claims_.push_back({std::move(chain), state, nanos});
  if (claims_.size() >= kClaimsPerSettling) settle_claims(now);
}

void ThreadClock::settle_claims(Timestamp now) {
  // Beyond this, the looks have been too few to speak for the time.
  constexpr double kMostPerClaim = 4;
  const auto scatter = [&](u64 nanos, ThreadState state, SharedChain chain) {
    write({.end = now,
           .nanos = nanos,
           .mark = mark_of(state),
           .chain = std::move(chain),
           .note = WallNote::scattered,
           .is_voluntary = state != ThreadState::runnable});
  };
  u64 asleep = take_credit(asleep_owed_);
  double claimed = 1;
  for (const Claim& claim : claims_) claimed += static_cast<double>(claim.nanos);
  const double share = std::min(kMostPerClaim, static_cast<double>(asleep) / claimed);
  for (Claim& claim : claims_) {
    u64 nanos = std::min(asleep, static_cast<u64>(share * static_cast<double>(claim.nanos)));
    if (&claim == &claims_.back() && share < kMostPerClaim) nanos = asleep;
    asleep -= nanos;
    scatter(nanos, claim.state, std::move(claim.chain));
  }
  claims_.clear();
  scatter(asleep, ThreadState::sleeping_or_runnable, nullptr);
  scatter(take_credit(runnable_owed_), ThreadState::runnable, nullptr);
}

void ThreadClock::settle_running(Timestamp now) {
  const u64 nanos = take_credit(running_owed_);
  if (!setting_->ticks_in_kernel && nanos > tick_nanos_)
    return write({.end = now, .nanos = nanos, .mark = Mark::unsampled_kernel});
  write({.end = now,
         .nanos = nanos,
         .mark = last_tick_ ? std::nullopt : std::optional(Mark::unsampled),
         .chain = last_tick_});
}

void ThreadClock::exec(Timestamp now) {
  // The old program's stacks mean nothing from now on.
  const Timestamp before = std::max(since_, Timestamp{raw(now) - 1});
  if (phase_ == Phase::waiting) close(before);
  if (setting_->reports_switches) {
    phase_ = Phase::running;
    running_owed_ += advance(before);
  }
  settle_running(before);
  settle_claims(before);
  lent_ = {};
  last_tick_ = last_look_ = nullptr;
}

void ThreadClock::flush(Timestamp now) {
  now = std::max(now, since_);
  if (phase_ == Phase::waiting) settle_wait(now, false);
  if (phase_ == Phase::running) running_owed_ += advance(now);
  // Less than that is the next tick's.
  if (running_owed_ > 2 * static_cast<i64>(tick_nanos_)) settle_running(now);
  settle_claims(now);
}

void ThreadClock::close(Timestamp now) {
  if (has_exited()) return;
  now = std::max(now, since_);
  if (phase_ == Phase::waiting) {
    if (sees_wakes_) wait_.asleep_until = now;
    settle_wait(now, true);
  }
  if (phase_ == Phase::running) running_owed_ += advance(now);
  if (phase_ == Phase::unknown) bridge(now);
  settle_running(now);
  settle_claims(now);
  phase_ = Phase::unknown;
  wait_ = {};
  leaving_.reset();
  early_waker_.reset();
  totals_.reset();
}

}  // namespace reperf
