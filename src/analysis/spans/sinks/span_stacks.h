#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <tuple>
#include <vector>

#include "analysis/profile/stacks/stack_ledger.h"
#include "analysis/spans/sinks/span_sink.h"
#include "analysis/spans/span_owners.h"
#include "analysis/spans/step_reader.h"

namespace reperf {

/// The sink that makes a profile: the stack at each span's beginning, weighted by its nanoseconds.
/// Rules that label their stacks put each under its owner and label, and may have the samples
/// inside a span stand for it.
///
/// Workers walk and intern the stacks, each in its own table, and give each step a number that is
/// valid within the run. `adopt` trades that for one that lasts, so the ordered stage never reads
/// what a worker is writing.
class SpanStacks final : public SpanSink {
 public:
  /// The first four arguments must outlive it. With a tag, only its spans count. Throws if an
  /// event that opens spans has no call chains.
  SpanStacks(const Session& session, const SpanRules& rules, const SpanOwners& owners,
             const ProfileOptions& options, std::optional<SpanTag> tag);

  /// These enclose each visit of the session.
  void start_visit();
  void end_visit();

  /// Called on the worker, before each run of records.
  StackReader start_run(unsigned worker);
  /// Called in order, with the steps of that worker's run, before they are paired.
  void adopt(unsigned worker, std::span<SpanStep> steps);

  void add(std::span<const Span> spans) override;

  /// The spans since the last call.
  Profile take();

 private:
  struct alignas(64) RunStacks : std::vector<HeldStack> {};

  /// What the frames at a stack's root are made from.
  struct Root {
    SpanSubject subject;
    std::string owner;
    std::optional<Phase> phase;
  };

  void add_labelled(const Span& span);
  u32 root_of(const Span& span, std::optional<Phase> phase);
  std::vector<std::vector<SyntheticFrame>> take_roots();

  const Session& session_;
  const SpanRules& rules_;
  const SpanOwners& owners_;
  const ProfileOptions& options_;
  std::optional<SpanTag> tag_;
  std::string event_name_;
  WeightUnit unit_ = WeightUnit::nanoseconds;
  bool has_samples_ = rules_.takes(SpanAction::sample);
  bool has_phases_ = rules_.takes(SpanAction::schedule);
  StackLedger ledger_;
  std::vector<Root> roots_;
  absl::flat_hash_map<std::tuple<Pid, u64, u64, u32>, u32> root_ids_;
  std::optional<SampleReaders> readers_;
  /// By worker.
  std::vector<RunStacks> runs_;
  /// By lasting number, and the reverse.
  std::vector<HeldStack> stacks_;
  absl::flat_hash_map<std::tuple<u32, u32, u32>, SpanStackId> ids_;
};

}  // namespace reperf
