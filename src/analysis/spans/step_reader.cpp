#include "analysis/spans/step_reader.h"

#include <cassert>
#include <utility>

#include "format/records/task_records.h"
#include "history/resolver.h"
#include "reading/samples/sample_filter.h"

namespace reperf {
namespace {

/// Finds tags in the names of threads, and parses a name again only when it changes.
class NameTags {
 public:
  NameTags(const Session& session, const SpanRules& rules)
      : history_(session.history()),
        rules_(rules),
        tasks_(history_, session.binaries(), Naming::none) {}

  SpanTag of(Pid pid, Tid tid, RecordTime moment) {
    const CommId comm = tasks_.enter(pid, tid, moment).comm;
    if (std::exchange(comm_, comm) != comm) tag_ = rules_.tag_in_name(history_.name(comm));
    return tag_;
  }

 private:
  const TaskHistory& history_;
  const SpanRules& rules_;
  Resolver tasks_;
  CommId comm_ = CommId::none;
  SpanTag tag_ = SpanTag::none;
};

/// Null if the event takes no part.
const EventRule* rule_for(std::span<const EventRule> of_event, const RecordedEvent& event) {
  // A stream may describe further events after the rules were made.
  if (raw(event.index) >= of_event.size()) return nullptr;
  const EventRule& rule = of_event[raw(event.index)];
  return rule.steps.empty() ? nullptr : &rule;
}

[[gnu::always_inline]] inline void read_stamp(const SampleLayout& layout, const Record& record,
                                              SpanStep& step) {
  const Tid tid = layout.tid_of(record);
  const Cpu cpu = layout.cpu_of(record);
  step.time = layout.time_of(record);
  step.pid = layout.pid_of(record);
  step.tid = tid;
  step.cpu = cpu;
  step.identity = thread_identity(tid, cpu);
  step.stack = SpanStackId::none;
}

[[gnu::always_inline]] inline SpanTag tag_in(const EventRule& rule, Bytes data) {
  return rule.tag ? SpanTag{static_cast<i32>(rule.tag(data))} : SpanTag::none;
}

[[gnu::always_inline]] inline void read_fields(const StepRule& rule, Bytes data, SpanStep& step) {
  const SpanKey key = rule.read_key ? rule.read_key(data) : SpanKey{};
  step.key = key.value;
  step.namer = key.namer;
  step.action = rule.read_action ? rule.read_action(data) : rule.action;
}

}  // namespace

StepReader::StepReader(const Session& session, const SpanRules& rules, const SpanFilter& filter,
                       bool wants_tags)
    : session_(session),
      rules_(rules),
      filter_(filter),
      tags_by_name_(wants_tags && rules.tag_in_name != nullptr && !rules.has_tag_field()),
      own_thread_(rules.pairs_own_thread()) {
  for (const EventRule& rule : rules.of_event) {
    steps_per_record_ = std::max(steps_per_record_, rule.steps.size());
    const bool takes_part = !rule.steps.empty();
    choices_.push_back({takes_part, takes_part && rule.steps[0].action == SpanAction::schedule,
                        filter.tag ? rule.tag : NumberField()});
  }
  if (rules.takes(SpanAction::schedule)) scheduler_.emplace(session, std::nullopt);
}

RecordChoice StepReader::choice() const {
  if (!own_thread_ || (filter_.pids.empty() && filter_.tids.empty() && !filter_.tag)) return {};
  return [this](std::span<TimedRecord> records) {
    return session_.recording().header.order == ByteOrder::native
               ? choose_in<ByteOrder::native>(records)
               : choose_in<kForeignOrder>(records);
  };
}

template <ByteOrder kOrder>
size_t StepReader::choose_in(std::span<TimedRecord> records) const {
  // Whose record comes next cannot be predicted, so nothing here branches on that.
  const auto is_among = [](auto id, const auto& wanted) {
    bool found = wanted.empty();
    for (const auto each : wanted) found |= each == id;
    return found;
  };
  const std::span<const Pid> pids = filter_.pids;
  const std::span<const Tid> tids = filter_.tids;
  const std::span<const EventChoice> of_event = choices_;
  const auto tag = static_cast<u64>(raw(filter_.tag.value_or(SpanTag::none)));
  size_t kept = 0;
  for (const TimedRecord& timed : records) {
    const Record record = Record::at(timed.start, kOrder);
    bool wanted = record.type != RecordType::sample;
    if (const size_t index = raw(timed.event->index); !wanted && index < of_event.size())
        [[likely]] {
      const EventChoice& choice = of_event[index];
      const SampleLayout& layout = timed.event->layout;
      wanted = choice.takes_part;
      wanted &= is_among(layout.pid_of(record), pids);
      wanted &= is_among(layout.tid_of(record), tids);
      if (choice.tag) wanted &= choice.tag(layout.raw_data_of(record)) == tag;
      wanted |= choice.is_of_scheduler;
    }
    records[kept] = timed;
    kept += static_cast<size_t>(wanted);
  }
  return kept;
}

void StepReader::read(std::span<const TimedRecord> records, const StackReader& read_stack,
                      StepRun& run) const {
  std::vector<SpanStep>& steps = run.steps;
  steps.resize(records.size() * steps_per_record_);
  run.schedule.clear();
  const bool plain = steps_per_record_ == 1 && own_thread_ && !tags_by_name_ && !read_stack &&
                     !rules_.looks_inside;
  if (session_.recording().header.order != ByteOrder::native) {
    steps.resize(read_in<kForeignOrder>(records, read_stack, run));
  } else if (plain) {
    steps.resize(read_plain(records, run));
  } else {
    steps.resize(read_in<ByteOrder::native>(records, read_stack, run));
  }
  if (rules_.amend_steps) rules_.amend_steps(session_, steps);
}

[[gnu::flatten]] size_t StepReader::read_plain(std::span<const TimedRecord> records,
                                               StepRun& run) const {
  // Whose record comes next cannot be predicted. So the steps that have more to read are only
  // listed, without a branch, and finished afterwards.
  struct Unfinished {
    SpanStep* step;
    const StepRule* rule;
    const char* data;
    size_t size;
  };
  std::array<Unfinished, 256> unfinished;
  const std::span<const EventRule> of_event = rules_.of_event;
  SpanStep* step = run.steps.data();
  bool ignores_any = false;
  while (!records.empty()) {
    size_t count = 0;
    const auto some = records.first(std::min(records.size(), unfinished.size()));
    records = records.subspan(some.size());
    for (const TimedRecord& timed : some) {
      const Record record = Record::at(timed.start, ByteOrder::native);
      if (record.type != RecordType::sample) [[unlikely]] {
        step += static_cast<size_t>(read_other(timed, *step));
        continue;
      }
      const EventRule* event_rule = rule_for(of_event, *timed.event);
      if (event_rule == nullptr) continue;
      const StepRule& rule = event_rule->steps.front();
      const Bytes data = timed.event->layout.raw_data_of(record);
      read_stamp(timed.event->layout, record, *step);
      step->tag = tag_in(*event_rule, data);
      step->key = 0;
      step->namer = SpanKey::kNoNamer;
      step->action = rule.action;
      ignores_any |= rule.action == SpanAction::ignore;
      unfinished[count] = {step++, &rule, data.data(), data.size()};
      count += static_cast<size_t>(static_cast<bool>(rule.read_key)) |
               static_cast<size_t>(static_cast<bool>(rule.read_action));
    }
    for (const auto& [own, rule, data, size] : std::span(unfinished).first(count)) {
      read_fields(*rule, {data, size}, *own);
      ignores_any |= own->action == SpanAction::ignore;
    }
  }
  const auto is_ignored = [](const SpanStep& each) { return each.action == SpanAction::ignore; };
  return (ignores_any ? std::remove_if(run.steps.data(), step, is_ignored) : step) -
         run.steps.data();
}

template <ByteOrder kOrder>
size_t StepReader::read_in(std::span<const TimedRecord> records, const StackReader& read_stack,
                           StepRun& run) const {
  NameTags name_tags(session_, rules_);
  const std::span<const EventRule> of_event = rules_.of_event;
  const bool stacks_at_beginnings = read_stack && !rules_.takes(SpanAction::sample);
  SpanStep* step = run.steps.data();
  for (const TimedRecord& timed : records) {
    const Record record = Record::at(timed.start, kOrder);
    if (record.type != RecordType::sample) [[unlikely]] {
      step += static_cast<size_t>(read_other(timed, *step));
      continue;
    }
    const EventRule* event_rule = rule_for(of_event, *timed.event);
    if (event_rule == nullptr) continue;
    if (event_rule->steps.front().action >= SpanAction::sample) {
      step += static_cast<size_t>(read_aside(*event_rule, timed, read_stack, *step, run));
      continue;
    }
    const SampleLayout& layout = timed.event->layout;
    const Bytes data = layout.raw_data_of(record);
    for (const StepRule& rule : event_rule->steps) {
      read_stamp(layout, record, *step);
      step->tag = tag_in(*event_rule, data);
      read_fields(rule, data, *step);
      if (!own_thread_) identify(rule, data, *step);
      if (tags_by_name_) step->tag = name_tags.of(step->pid, step->tid, timed.moment);
      if (drops(*step)) continue;
      if (stacks_at_beginnings && may_open_span(step->action)) step->stack = read_stack(timed);
      ++step;
    }
  }
  return step - run.steps.data();
}

bool StepReader::read_aside(const EventRule& rule, const TimedRecord& timed,
                            const StackReader& read_stack, SpanStep& step, StepRun& run) const {
  return rule.steps.front().action == SpanAction::schedule ? read_scheduler(timed, step, run)
                                                           : read_sample(timed, read_stack, step);
}

bool StepReader::read_scheduler(const TimedRecord& timed, SpanStep& step, StepRun& run) const {
  step.action = SpanAction::schedule;
  step.key = run.schedule.size();
  step.stack = SpanStackId::none;
  return scheduler_ && scheduler_->read_sample(timed, run.schedule.emplace_back());
}

bool StepReader::read_sample(const TimedRecord& timed, const StackReader& read_stack,
                             SpanStep& step) const {
  Sample sample;
  session_.decode_head(timed, sample);
  if (!read_stack || is_guest(sample.mode)) return false;
  step = {.time = sample.time,
          .identity = thread_identity(sample.tid, sample.cpu),
          .key = sample.period,
          .stack = read_stack(timed),
          .action = SpanAction::sample};
  return true;
}

void StepReader::identify(const StepRule& rule, Bytes data, SpanStep& step) const {
  assert(rule.read_identity || rules_.paired_by != PairedBy::value);
  if (rules_.paired_by != PairedBy::thread) {
    step.identity = SpanIdentity{rule.read_identity ? rule.read_identity(data)
                                                    : static_cast<u32>(raw(step.cpu))};
    // The factor keeps the processes' addresses far apart.
    if (rules_.values_per_process)
      step.identity =
          SpanIdentity{raw(step.identity) + static_cast<u32>(raw(step.pid)) * kOddMixer};
  } else if (rule.read_identity) {
    const Tid tid{static_cast<i32>(rule.read_identity(data))};
    if (std::exchange(step.tid, tid) != tid) step.pid = Pid::none;
    step.identity = thread_identity(tid, step.cpu);
  }
}

[[gnu::noinline]] bool StepReader::read_other(const TimedRecord& timed, SpanStep& step) const {
  const Record record = session_.record(timed);
  std::optional<SpanStep> found = read_loss(session_, timed);
  if (record.type == RecordType::exit && rules_.paired_by == PairedBy::thread) {
    session_.guarded(timed, [&] {
      const Cpu cpu = session_.recording().events.stamp_of(record).cpu;
      found = SpanStep{.time = timed.moment.time,
                       .identity = thread_identity(decode_task(record).tid, cpu),
                       .cpu = cpu,
                       .action = SpanAction::thread_exit};
    });
  }
  if (found) step = *found;
  return found.has_value();
}

std::optional<SpanStep> read_loss(const Session& session, const TimedRecord& timed) {
  const Record record = session.record(timed);
  if (record.type != RecordType::lost && record.type != RecordType::throttle) return std::nullopt;
  std::optional<SpanStep> loss;
  session.guarded(timed, [&] {
    // A throttled event drops records too, and does not count them.
    const Stamp stamp = session.recording().events.stamp_of(record);
    SpanStep step{.time = timed.moment.time, .cpu = stamp.cpu, .action = SpanAction::loss};
    if (record.type == RecordType::lost) {
      step.key = decode_lost_count(record);
      // The kernel names the event whose buffer was full. A PERF_RECORD_LOST without an id is a
      // recorder's own, for records of any CPU; without a time too, it is the total at the end.
      if (record.cursor().read<EventId>() == EventId{}) {
        step.cpu = Cpu::any;
        if (stamp.time == Timestamp{}) step.action = SpanAction::final_loss;
      }
    }
    loss = step;
  });
  return loss;
}

}  // namespace reperf
