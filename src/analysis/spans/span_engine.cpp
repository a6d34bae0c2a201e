#include "analysis/spans/span_engine.h"

#include <cassert>
#include <map>
#include <optional>

#include "analysis/spans/span_pairer.h"
#include "analysis/spans/span_stacks.h"
#include "analysis/spans/span_sums.h"
#include "base/text.h"
#include "reading/samples/sample_filter.h"

namespace reperf {

class SpanEngine::Stages {
 public:
  Stages(const SpanOptions& options, const SpanRules& rules)
      : options_(options),
        rules_(rules),
        pairer_(pairer_options()),
        // A thread's tag may be known only at the end, so a filter on it needs sums by thread.
        sums_(options.filter.tag ? SpanGrouping::thread : options.grouping, options.distributions,
              [this](const Span& span) { return owner_name(span); }) {
    sinks_.insert(sinks_.end(), options.sinks.begin(), options.sinks.end());
    if (options.on_slow)
      sinks_.push_back(
          &slow_.emplace(rules, numbers_, options.filter.tag, options.slow_nanos, options.on_slow));
  }

  [[nodiscard]] const SpanRules& rules() const { return rules_; }

  void consume(Session& session) {
    session_ = &session;
    const bool wants_tags =
        options_.grouping == SpanGrouping::thread || options_.filter.tag || options_.on_slow;
    const StepReader reader(session, rules_, options_.filter, wants_tags);
    steps_.resize(session.jobs());
    if (options_.stacks && !stacks_)
      sinks_.push_back(&stacks_.emplace(session, rules_, *options_.stacks, options_.filter.tag));
    const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
      reader.read(records, stacks_ ? stacks_->start_run(worker) : StackReader(), steps_[worker]);
    };
    const auto finish = [&](unsigned worker) {
      if (stacks_) stacks_->adopt(worker, steps_[worker]);
      pair(steps_[worker]);
    };
    if (stacks_) stacks_->start_visit();
    session.visit_in_time_order(
        {.prepare = [] {}, .visit = read, .finish = finish, .wants = reader.choice()});
    if (stacks_) stacks_->end_visit();
    // A buffer that lost its last records never got to report that, but the recorder's totals do.
    if (session.counts().lost_by_final_count > session.counts().lost_in_buffers)
      pair({{SpanStep{.action = SpanAction::final_loss}}});
    // The history may forget tasks before the next visit, and a held span still needs its owner's
    // name.
    settle();
  }

  Profile take_stacks() { return stacks_.value().take(); }

  void take(SpanTable& table) {
    settle();
    const SpanLosses losses = std::exchange(losses_, {});
    table.lost_events = losses.lost_events;
    table.voided_spans = losses.voided_spans;
    // A process that is renamed on the way stays one owner.
    std::map<Pid, std::string> names;
    for (SpanSums::Sum& sum : sums_.take()) {
      sum.owner.name = names.try_emplace(sum.owner.pid, sum.owner.name).first->second;
      add_row(table, std::move(sum));
    }
    numbers_.forget_ended([&](Tid tid) { return pairer_.knows(thread_identity(tid, Cpu::any)); });
  }

 private:
  /// Small enough that a batch's spans are still in the first-level cache when the sinks read them.
  static constexpr size_t kStepsPerBatch = 256;

  struct alignas(64) WorkerSteps : std::vector<SpanStep> {};

  SpanPairer::Options pairer_options() {
    SpanPairer::Options options{rules_.nests, rules_.paired_by == PairedBy::thread};
    options.forgets_closed = rules_.paired_by == PairedBy::value;
    if (rules_.numbers_threads && !rules_.has_tag_field())
      options.on_new_identity = [this](const SpanStep& step) { numbers_.add(step.pid, step.tid); };
    return options;
  }

  void pair(std::span<const SpanStep> steps) {
    for (size_t at = 0; at < steps.size(); at += kStepsPerBatch) {
      pairer_.apply(steps.subspan(at, std::min(kStepsPerBatch, steps.size() - at)));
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
        if (span.pid == Pid::none) span.pid = session_->history().process_of(span.tid);
      }
      std::erase_if(spans, [&](const Span& span) {
        return !allows(options_.filter.pids, span.pid) || !allows(options_.filter.tids, span.tid);
      });
    }
    if (options_.only_slow_stacks) {
      for (Span& span : spans) {
        if (span.nanos() <= options_.slow_nanos) span.stack = SpanStackId::none;
      }
    }
    for (SpanSink* sink : sinks_) sink->add(spans);
    spans.clear();
  }

  [[nodiscard]] std::string owner_name(const Span& span) const {
    if (options_.grouping == SpanGrouping::none) return {};
    std::string name = options_.name_guest ? options_.name_guest(span.pid) : "";
    for (const auto& [pid, recorded] : session_->recording().features.guest_names) {
      if (pid == span.pid && name.empty()) name = recorded;
    }
    if (!name.empty()) return printable(name);
    const TaskHistory& history = session_->history();
    return std::string(history.name(
        history.view(span.pid, main_thread(span.pid), {span.end, kEndOfTime.position}).comm));
  }

  void add_row(SpanTable& table, SpanSums::Sum sum) const {
    SpanOwner& owner = sum.owner;
    owner.tag = numbers_.complete(owner.tag, owner.pid, owner.tid);
    if (options_.filter.tag && owner.tag != options_.filter.tag) return;
    if (options_.grouping == SpanGrouping::process) owner = {.pid = owner.pid, .name = owner.name};
    if (options_.grouping == SpanGrouping::none) owner = {};
    SpanRow row{rules_.name_of(sum.key), false, std::move(sum.durations)};
    row.flagged = rules_.is_flagged(row.name);
    if (row.flagged && options_.hides_flagged) return table.hidden.merge(row.durations);
    table.sections.push_back({std::move(owner), {std::move(row)}});
  }

  const SpanOptions& options_;
  const SpanRules& rules_;
  bool own_thread_ = rules_.pairs_own_thread();
  const Session* session_ = nullptr;
  std::vector<WorkerSteps> steps_;
  ThreadNumbers numbers_;
  SpanPairer pairer_;
  SpanLosses losses_;
  SpanSums sums_;
  std::optional<SlowSpans> slow_;
  std::optional<SpanStacks> stacks_;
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

SpanTable SpanEngine::take(const SpanRules& rules) {
  SpanTable table{.title = rules.title};
  if (options_.grouping == SpanGrouping::none) table.sections.emplace_back();
  if (stages_) stages_->take(table);
  table.arrange(options_.order);
  return table;
}

}  // namespace reperf
