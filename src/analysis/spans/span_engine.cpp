#include "analysis/spans/span_engine.h"

#include <cassert>
#include <optional>

#include "analysis/spans/sinks/span_stacks.h"
#include "analysis/spans/sinks/span_sums.h"
#include "analysis/spans/sinks/span_tabulation.h"
#include "analysis/spans/span_pairer.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

class SpanEngine::Stages {
 public:
  Stages(const SpanOptions& options, const SpanRules& rules)
      : options_(options),
        rules_(rules),
        pairer_(pairer_options()),
        sums_(sum_grouping(), options.distributions, rules.takes(SpanAction::schedule),
              [this](const Span& span) {
                return sum_grouping() != SpanGrouping::none ? owners_.name_of(span.pid, span.end)
                                                            : "";
              }) {
    sinks_.insert(sinks_.end(), options.sinks.begin(), options.sinks.end());
    if (options.on_slow)
      sinks_.push_back(
          &slow_.emplace(rules, owners_, options.filter.tag, options.slow_nanos, options.on_slow));
    if (options.timeline) sinks_.push_back(&timeline_.emplace(rules, owners_));
  }

  [[nodiscard]] const SpanRules& rules() const { return rules_; }

  void consume(Session& session) {
    owners_.read_from(session);
    const bool wants_tags = sum_grouping() == SpanGrouping::thread || options_.on_slow;
    find_chosen_vms();
    const StepReader reader(session, rules_, filter_, wants_tags);
    runs_.resize(session.jobs());
    if (options_.stacks && !stacks_)
      sinks_.push_back(
          &stacks_.emplace(session, rules_, owners_, *options_.stacks, options_.filter.tag));
    if (options_.slices && !slices_)
      sinks_.push_back(&slices_.emplace(rules_, owners_, *options_.slices, options_.filter.tag,
                                        options_.hides_flagged));
    const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
      reader.read(records, stacks_ ? stacks_->start_run(worker) : StackReader(), runs_[worker]);
    };
    const auto finish = [&](unsigned worker) {
      if (stacks_) stacks_->adopt(worker, runs_[worker].steps);
      pair(runs_[worker].steps, runs_[worker].schedule);
    };
    if (stacks_) stacks_->start_visit();
    session.visit_in_time_order({.prepare = [&] { find_chosen_vms(); },
                                 .visit = read,
                                 .finish = finish,
                                 .wants = reader.choice()});
    if (stacks_) stacks_->end_visit();
    if (session.counts().lost_at_end()) pair({{SpanStep{.action = SpanAction::final_loss}}}, {});
    // The history may forget tasks before the next visit, and a held span still needs its owner's
    // name.
    settle();
  }

  Profile take_stacks() { return stacks_.value().take(); }
  SpanTimeline take_timeline() { return timeline_.value().take(); }

  void take(SpanTable& table) {
    settle();
    const SpanLosses losses = std::exchange(losses_, {});
    table.lost_events = losses.lost_events;
    table.voided_spans = losses.voided_spans;
    add_sums(table, sums_.take(), rules_, owners_,
             {options_.grouping, options_.filter.tag, options_.hides_flagged});
    owners_.forget_ended([&](Tid tid) { return pairer_.knows(thread_identity(tid, Cpu::any)); });
  }

 private:
  /// Small enough that a batch's spans are still in the first-level cache when the sinks read them.
  static constexpr size_t kStepsPerBatch = 256;

  /// The sums may have to be finer than the table.
  [[nodiscard]] SpanGrouping sum_grouping() const {
    // A thread's tag may be known only at the end.
    if (options_.filter.tag || rules_.takes(SpanAction::schedule)) return SpanGrouping::thread;
    return std::max(options_.grouping,
                    rules_.labels_by_process ? SpanGrouping::process : SpanGrouping::none);
  }

  /// A stream names its VMs as it goes.
  void find_chosen_vms() {
    if (filter_.vms.empty()) return;
    const Session& session = owners_.session();
    filter_.pids = filter_.vms.plain_pids();
    // An empty list would allow all.
    filter_.pids.push_back(Pid::none);
    for (const VmIdentity& vm : vms_with_stand_ins(session.history())) {
      if (filter_.vms.matches(vm.pid, session.guests(), vm.name)) filter_.pids.push_back(vm.pid);
    }
  }

  SpanPairer::Options pairer_options() {
    SpanPairer::Options options{rules_.nests, rules_.paired_by == PairedBy::thread};
    options.forgets_closed = rules_.paired_by == PairedBy::value;
    options.looks_inside = rules_.looks_inside;
    options.follows_scheduler = rules_.takes(SpanAction::schedule);
    if (rules_.numbers_threads && !rules_.has_tag_field())
      options.on_new_identity = [this](const SpanStep& step) {
        owners_.add_thread(step.pid, step.tid);
      };
    return options;
  }

  void pair(std::span<const SpanStep> steps, std::span<const SchedEvent> schedule) {
    for (size_t at = 0; at < steps.size(); at += kStepsPerBatch) {
      pairer_.apply(steps.subspan(at, std::min(kStepsPerBatch, steps.size() - at)), schedule);
      deliver();
    }
  }

  void settle() {
    const SpanLosses losses = pairer_.settle();
    losses_.lost_events += losses.lost_events;
    losses_.voided_spans += losses.voided_spans;
    deliver();
  }

  void deliver() {
    std::vector<Span>& spans = pairer_.finished();
    if (!own_thread_) {
      // No record could be refused early, since any thread may end the span of a wanted one.
      for (Span& span : spans) {
        if (span.pid == Pid::none) span.pid = owners_.session().history().process_of(span.tid);
      }
      std::erase_if(spans, [&](const Span& span) {
        return !allows(filter_.pids, span.pid) || !allows(filter_.tids, span.tid);
      });
    }
    if (options_.only_slow_stacks) {
      for (Span& span : spans) {
        if (span.nanos() <= options_.slow_nanos) span.stack = SpanStackId::none;
      }
    }
    for (SpanSink* sink : sinks_) sink->add(spans);
    pairer_.drop_finished();
  }

  const SpanOptions& options_;
  const SpanRules& rules_;
  SpanFilter filter_ = options_.filter;
  bool own_thread_ = rules_.pairs_own_thread();
  std::vector<StepRun> runs_;
  SpanOwners owners_;
  SpanPairer pairer_;
  SpanLosses losses_;
  SpanSums sums_;
  std::optional<SlowSpans> slow_;
  std::optional<SpanStacks> stacks_;
  std::optional<SpanSlices> slices_;
  std::optional<TimelineSink> timeline_;
  std::vector<SpanSink*> sinks_{&sums_};
};

SpanEngine::SpanEngine(SpanOptions options) : options_(std::move(options)) {}
SpanEngine::~SpanEngine() = default;

void SpanEngine::consume(Session& session, const SpanRules& rules) {
  if (!stages_) stages_ = std::make_unique<Stages>(options_, rules);
  assert(&stages_->rules() == &rules);
  stages_->consume(session);
}

Profile SpanEngine::take_stacks() {
  assert(stages_ && options_.stacks);
  return stages_->take_stacks();
}

SpanTimeline SpanEngine::take_timeline() {
  assert(stages_ && options_.timeline);
  return stages_->take_timeline();
}

SpanTable SpanEngine::take(const SpanRules& rules) {
  SpanTable table{.title = rules.title,
                  .meaning_title = rules.meaning_title,
                  .has_breakdown = rules.takes(SpanAction::schedule)};
  if (options_.grouping == SpanGrouping::none) table.sections.emplace_back();
  if (stages_) stages_->take(table);
  table.arrange(options_.order);
  return table;
}

}  // namespace reperf
