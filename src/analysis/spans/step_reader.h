#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/sched/sched_reader.h"
#include "analysis/spans/span_rules.h"
#include "history/guests/vm_choice.h"
#include "reading/session/session.h"

namespace reperf {

/// Whose spans are wanted. An empty list allows all.
struct SpanFilter {
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::optional<SpanTag> tag;
  /// In place of `pids`, if any of them was given by name.
  VmChoice vms;
};

/// Gives the stack of a sample that may open a span.
using StackReader = std::function<SpanStackId(const TimedRecord&)>;

/// The step for a record that reports lost or throttled events; nothing for any other.
std::optional<SpanStep> read_loss(const Session& session, const TimedRecord& timed);

/// What a run of records gives.
struct alignas(64) StepRun {
  std::vector<SpanStep> steps;
  /// What the scheduler's steps refer to.
  std::vector<SchedEvent> schedule;
};

/// Turns records into steps, as the rules say. Any number of threads may use it at once.
class StepReader {
 public:
  /// Without `wants_tags`, no tags are looked for in the names of threads.
  StepReader(const Session& session, const SpanRules& rules, const SpanFilter& filter,
             bool wants_tags);

  /// The part of the filter that a field or two decide, so that the rest is neither sorted nor
  /// decoded.
  [[nodiscard]] RecordChoice choice() const;

  /// Replaces `run` with the steps of the records. `read_stack` may be empty.
  void read(std::span<const TimedRecord> records, const StackReader& read_stack,
            StepRun& run) const;

 private:
  /// What `choice` needs of an event's rule.
  struct EventChoice {
    bool takes_part = false;
    /// All of those are wanted, since any thread may keep a wanted one waiting.
    bool is_of_scheduler = false;
    /// Empty unless there is a filter on it.
    NumberField tag;
  };

  template <ByteOrder kOrder>
  size_t choose_in(std::span<TimedRecord> records) const;
  [[nodiscard]] bool drops(const SpanStep& step) const {
    const bool has_other_tag = filter_.tag && step.tag != SpanTag::none && step.tag != filter_.tag;
    return step.action == SpanAction::ignore || (tags_by_name_ && own_thread_ && has_other_tag);
  }
  /// Returns the number of steps. With the byte order as a constant, no field has to test it.
  template <ByteOrder kOrder>
  size_t read_in(std::span<const TimedRecord> records, const StackReader& read_stack,
                 StepRun& run) const;
  /// The same without what most rules do not need: second steps, other identities, tags from names,
  /// stacks, and the scheduler.
  size_t read_plain(std::span<const TimedRecord> records, StepRun& run) const;
  /// For the scheduler's events and for samples of stacks. These return whether there is a step.
  bool read_aside(const EventRule& rule, const TimedRecord& timed, const StackReader& read_stack,
                  SpanStep& step, StepRun& run) const;
  bool read_scheduler(const TimedRecord& timed, SpanStep& step, StepRun& run) const;
  bool read_sample(const TimedRecord& timed, const StackReader& read_stack, SpanStep& step) const;
  /// For a step that is not about the thread that wrote the record.
  void identify(const StepRule& rule, Bytes data, SpanStep& step) const;
  /// Reads a loss or a thread's exit. Returns whether the record gives a step.
  bool read_other(const TimedRecord& timed, SpanStep& step) const;

  const Session& session_;
  const SpanRules& rules_;
  const SpanFilter& filter_;
  bool tags_by_name_;
  bool own_thread_;
  size_t steps_per_record_ = 1;
  std::vector<EventChoice> choices_;
  std::optional<SchedReader> scheduler_;
};

}  // namespace reperf
