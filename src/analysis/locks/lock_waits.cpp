#include "analysis/locks/lock_waits.h"

#include "analysis/locks/futex_wakes.h"
#include "analysis/locks/lock_rows.h"
#include "analysis/spans/sinks/span_stacks.h"
#include "analysis/spans/step_reader.h"

namespace reperf {

class LockWaits::Stages {
 public:
  Stages(Session& session, const LockQuery& query, const ProfileOptions* stacks)
      : session_(session),
        query_(query),
        rules_(session.recording(), query.of_user, query.wants_acquisitions),
        sites_(session, rules_),
        runs_(session.jobs()) {
    if (stacks != nullptr) stacks_.emplace(session, rules_.spans(), owners_, *stacks, std::nullopt);
  }

  void consume() {
    const SpanFilter all_threads;
    const SampleFilter all_samples;
    const StepReader steps(session_, rules_.spans(), all_threads, false);
    SampleReaders readers(
        session_, all_samples,
        {.max_stack = query_.of_user ? std::nullopt : std::optional(query_.max_stack)});
    if (stacks_) stacks_->start_visit();
    session_.visit_in_time_order(
        {.prepare = [] {},
         .visit = [&](std::span<const TimedRecord> records,
                      unsigned worker) { read(records, steps, readers[worker], worker); },
         .finish = [&](unsigned worker) { pair(worker); }});
    if (stacks_) stacks_->end_visit();
  }

  LockTable finish(std::optional<Timestamp> end) {
    if (session_.counts().lost_at_end()) apply({.action = SpanAction::final_loss});
    end_open_calls(std::max(last_time_, end.value_or(last_time_)));
    LockTable table{.losses = pairer_.settle()};
    deliver(0);
    table.losses.voided_spans += voided_late_;
    table.losses.lost_events = std::max(table.losses.lost_events, session_.counts().lost());
    for (const LockSum& sum : sums_) {
      if (!query_.of_user || !is_wanted(sum.site)) continue;
      const u64 count = sum.durations.count();
      table.user_waits += count;
      if (sum.outcome == LockOutcome::unfinished) table.unfinished += count;
      if (sites_[sum.site].caller.lacks_callers) table.without_callers += count;
    }
    table.overflowed = overflowed_;
    table.rows = build_lock_rows(sites_, sums_, query_);
    return table;
  }

  Profile take_stacks() { return stacks_.value().take(); }

 private:
  /// Bounds the memory: a site can have as many sums as it has releasers.
  static constexpr size_t kMostSums = 1 << 21;
  /// How many finished waits a late report of a loss can still void.
  static constexpr size_t kMostRecentSpans = 1 << 18;

  /// What a worker has read of one run of records.
  struct Run : StepRun {
    /// While the run is being read, a step's `stack` is an index into this.
    std::vector<LockHit> hits;
    /// By step; null for those that have none.
    std::vector<const LockHit*> hit_of_step;
    Timestamp last_time{};
  };

  struct RecentSpan {
    Span span;
    /// Of this span and all before it.
    Timestamp latest_end;
  };

  /// A futex call that has not returned.
  struct FutexCall {
    SpanStep entry;
    LockSiteId site;
  };

  static void set_key(SpanStep& step, LockOutcome outcome, LockSiteId site,
                      LockSiteId releaser = LockSiteId::none) {
    step.namer = raw(outcome);
    step.key = u64{raw(site)} << 32 | raw(releaser);
  }

  static LockSiteId site_in(SpanKey key) { return LockSiteId{static_cast<u32>(key.value >> 32)}; }

  void read(std::span<const TimedRecord> records, const StepReader& steps, SampleReader& reader,
            unsigned worker) {
    Run& run = runs_[worker];
    run.hits.clear();
    if (!records.empty()) run.last_time = records.back().moment.time;
    reader.start_run(Naming::on_request);
    const StackReader hold_stack = stacks_ ? stacks_->start_run(worker) : StackReader();
    const auto read_hit = [&](const TimedRecord& timed) {
      reader.seek(timed);
      LockHit& hit = run.hits.emplace_back(sites_.read(reader, timed, worker));
      if (hold_stack && (!query_.of_user || FutexOperation{hit.flags}.waits()))
        hit.stack = hold_stack(timed);
      return SpanStackId{static_cast<u32>(run.hits.size() - 1)};
    };
    steps.read(records, read_hit, run);
    sites_.read_mappings(records, worker);
    run.hit_of_step.clear();
    for (SpanStep& step : run.steps) {
      const LockHit* hit = step.stack != SpanStackId::none ? &run.hits[raw(step.stack)] : nullptr;
      run.hit_of_step.push_back(hit);
      if (hit != nullptr) step.stack = hit->stack;
    }
  }

  void pair(unsigned worker) {
    Run& run = runs_[worker];
    last_time_ = std::max(last_time_, run.last_time);
    sites_.adopt(worker);
    if (stacks_) stacks_->adopt(worker, run.steps);
    for (size_t index = 0; index < run.steps.size(); ++index) {
      const SpanStep& step = run.steps[index];
      const LockHit* hit = run.hit_of_step[index];
      const LockSiteId site = hit != nullptr ? sites_.intern(*hit, worker) : LockSiteId::none;
      if (step.action >= SpanAction::loss) {
        pair_other(step);
        continue;
      }
      written_[step.cpu] = step.time;
      if (!query_.of_user) {
        pair_kernel(step, site);
      } else if (hit != nullptr) {
        enter_futex(step, site, hit->value);
      } else {
        return_from_futex(step);
      }
    }
    deliver(kMostRecentSpans);
  }

  void apply(const SpanStep& step) { pairer_.apply(std::span(&step, 1)); }

  /// The pairer must still learn that the step's CPU has written again.
  void pass_over(SpanStep step) {
    step.action = SpanAction::none;
    step.namer = SpanKey::kNoNamer;
    apply(step);
  }

  void void_recent_since(Cpu cpu) {
    const auto written = written_.find(cpu);
    if (written == written_.end()) return;
    const Timestamp since = written->second;
    deliver(kMostRecentSpans);
    // Spans are not quite in the order of their ends, but the latest end so far only grows.
    const auto first = std::ranges::upper_bound(recent_, since, {}, &RecentSpan::latest_end);
    const auto kept_end = std::remove_if(
        first, recent_.end(), [&](const RecentSpan& recent) { return recent.span.end > since; });
    voided_late_ += static_cast<u64>(recent_.end() - kept_end);
    recent_.erase(kept_end, recent_.end());
  }

  void pair_other(SpanStep step) {
    if (step.action == SpanAction::thread_exit) calls_.erase(step.identity);
    // A sleeper may have woken on the losing CPU and gone to sleep again there, wherever its wait
    // began and ended. So a loss voids all waits that were open since that CPU last wrote.
    if (step.action == SpanAction::loss) {
      void_recent_since(step.cpu);
      step.cpu = Cpu::any;
    }
    apply(step);
  }

  /// Waits nest, as when an interrupt spins inside a mutex's wait. So the identity is a thread and
  /// a lock together, which the pairer knows only while its span is open.
  void pair_kernel(SpanStep step, LockSiteId site) {
    step.identity = SpanIdentity{step.key + raw(step.identity) * kOddMixer};
    const bool is_open = pairer_.knows(step.identity);
    switch (static_cast<LockStep>(step.namer)) {
      case LockStep::wait_begin:
        // A mutex begins again each time that it changes between spinning and sleeping.
        if (is_open) return pass_over(step);
        set_key(step, LockOutcome::waited, site);
        return apply(step);
      case LockStep::acquire: set_key(step, LockOutcome::uncontended, site); return apply(step);
      case LockStep::acquire_at_once:
        set_key(step, LockOutcome::uncontended, site);
        return add({step.namer, step.key}, 0);
      case LockStep::contended:
        set_key(step, is_open ? LockOutcome::waited : LockOutcome::waited_to_read, site);
        return apply(step);
      case LockStep::wait_end:
        if (!is_open) return;
        step.namer = SpanKey::kNoNamer;
        return apply(step);
      default:
        // A release, of a lock whose acquisition lockdep may never have reported.
        return apply({.identity = step.identity, .action = SpanAction::thread_exit});
    }
  }

  void enter_futex(SpanStep step, LockSiteId site, u32 value) {
    calls_.insert_or_assign(step.identity, FutexCall{step, site});
    const auto kind = static_cast<LockStep>(step.namer);
    if (kind == LockStep::futex_wait) {
      set_key(step, LockOutcome::waited, site);
      return apply(step);
    }
    pass_over(step);
    if (kind != LockStep::futex_wake || site == LockSiteId::none) return;
    wakes_.begin(sites_[site].futex, step.time, site,
                 sites_[site].operation.is_of_pi_lock() ? 1 : std::max<u32>(value, 1));
  }

  void return_from_futex(const SpanStep& step) {
    constexpr i32 kInterrupted = -4;
    constexpr i32 kTimedOut = -110;
    constexpr i32 kFirstRestart = -512;
    const auto found = calls_.find(step.identity);
    if (found == calls_.end()) return pass_over(step);
    const auto [entry, site] = found->second;
    calls_.erase(found);
    const auto result = static_cast<i32>(step.key);
    if (static_cast<LockStep>(entry.namer) != LockStep::futex_wait) {
      // FUTEX_UNLOCK_PI does not say whom it woke.
      if (site != LockSiteId::none && (result < 0 || !sites_[site].operation.is_of_pi_lock()))
        wakes_.end(sites_[site].futex, entry.time, site, static_cast<u32>(std::max(result, 0)));
      return pass_over(step);
    }
    SpanStep key = step;
    if (result == 0) {
      const LockSiteId releaser =
          site != LockSiteId::none ? wakes_.take(sites_[site].futex, entry.time) : LockSiteId::none;
      set_key(key, LockOutcome::waited, site, releaser);
    } else if (result == kTimedOut || result == kInterrupted || result <= kFirstRestart) {
      set_key(key, result == kTimedOut ? LockOutcome::timed_out : LockOutcome::interrupted, site);
    } else {
      // The thread never slept: with EAGAIN, the word had changed already.
      key.namer = SpanKey::kNoNamer;
    }
    end_under(key);
  }

  /// Ends a thread's wait under the step's key.
  void end_under(SpanStep step) {
    step.action = SpanAction::rekey;
    apply(step);
    step.action = SpanAction::end;
    apply(step);
  }

  /// A deadlock has only such waits.
  void end_open_calls(Timestamp end) {
    std::map<SpanIdentity, FutexCall> in_order(calls_.begin(), calls_.end());
    for (auto& [identity, call] : in_order) {
      if (static_cast<LockStep>(call.entry.namer) != LockStep::futex_wait) continue;

      call.entry.time = end;
      set_key(call.entry, LockOutcome::unfinished, call.site);
      end_under(call.entry);
    }
  }

  bool is_wanted(LockSiteId site) {
    const auto [entry, added] = wanted_.try_emplace(site);
    if (added)
      entry->second =
          site != LockSiteId::none && is_wanted_lock_site(sites_, sites_[site], query_.filter);
    return entry->second;
  }

  void add(SpanKey key, u64 nanos) {
    auto known = sum_indexes_.find(std::pair(key.value, key.namer));
    if (known == sum_indexes_.end()) {
      if (site_in(key) == LockSiteId::none || sums_.size() >= kMostSums) {
        ++overflowed_;
        return;
      }
      known = sum_indexes_.try_emplace(std::pair(key.value, key.namer), sums_.size()).first;
      sums_.push_back({site_in(key), LockSiteId{static_cast<u32>(key.value)},
                       static_cast<LockOutcome>(key.namer)});
    }
    sums_[known->second].durations.add(nanos);
  }

  /// Sums the finished spans, except for the latest `kept`.
  void deliver(size_t kept) {
    std::vector<Span>& spans = pairer_.finished();
    for (const Span& span : spans)
      recent_.push_back(
          {span, recent_.empty() ? span.end : std::max(span.end, recent_.back().latest_end)});
    spans.clear();
    for (; recent_.size() > kept; recent_.pop_front()) spans.push_back(recent_.front().span);
    for (const Span& span : spans) add(span.key, span.nanos());
    if (stacks_) {
      std::erase_if(spans, [&](const Span& span) {
        return span.key.namer == raw(LockOutcome::uncontended) || !is_wanted(site_in(span.key));
      });
      stacks_->add(spans);
    }
    spans.clear();
  }

  Session& session_;
  const LockQuery& query_;
  LockRules rules_;
  LockSites sites_;
  SpanOwners owners_;
  std::optional<SpanStacks> stacks_;
  /// By worker.
  std::vector<Run> runs_;
  SpanPairer pairer_{SpanPairer::Options{.forgets_closed = !query_.of_user}};
  absl::flat_hash_map<SpanIdentity, FutexCall> calls_;
  FutexWakes wakes_;
  Timestamp last_time_{};
  /// The time of each CPU's latest record.
  absl::flat_hash_map<Cpu, Timestamp> written_;
  std::deque<RecentSpan> recent_;
  u64 voided_late_ = 0;

  /// In the order of their first spans.
  std::vector<LockSum> sums_;
  absl::flat_hash_map<std::pair<u64, u8>, size_t> sum_indexes_;
  absl::flat_hash_map<LockSiteId, bool> wanted_;
  u64 overflowed_ = 0;
};

LockWaits::LockWaits(Session& session, const LockQuery& query, const ProfileOptions* stacks)
    : stages_(std::make_unique<Stages>(session, query, stacks)) {}

LockWaits::~LockWaits() = default;

void LockWaits::consume() { stages_->consume(); }

LockTable LockWaits::finish(std::optional<Timestamp> end) { return stages_->finish(end); }

Profile LockWaits::take_stacks() { return stages_->take_stacks(); }

}  // namespace reperf
