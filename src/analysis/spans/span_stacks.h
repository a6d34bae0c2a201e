#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <tuple>
#include <vector>

#include "analysis/profile/stack_ledger.h"
#include "analysis/spans/span_sink.h"
#include "analysis/spans/step_reader.h"

namespace reperf {

/// The sink that makes a profile: the stack at each span's beginning, weighted by its nanoseconds.
///
/// Workers walk and intern the stacks, each in its own table, and give each step a number that is
/// valid within the run. `adopt` trades that for one that lasts, so the ordered stage never reads
/// what a worker is writing.
class SpanStacks final : public SpanSink {
 public:
  /// The session and the options must outlive it. With a tag, only its spans count. Throws if an
  /// event that opens spans has no call chains.
  SpanStacks(const Session& session, const SpanRules& rules, const ProfileOptions& options,
             std::optional<SpanTag> tag);

  /// These enclose each visit of the session.
  void start_visit();
  void end_visit();

  /// Called on the worker, before each run of records.
  StackReader start_run(unsigned worker);
  /// Called in order, with the steps of that worker's run, before they are paired.
  void adopt(unsigned worker, std::span<SpanStep> steps);

  void add(std::span<const Span> spans) override;

  /// The spans since the last call.
  Profile take() { return ledger_.take(event_name_, WeightUnit::nanoseconds); }

 private:
  struct alignas(64) RunStacks : std::vector<HeldStack> {};

  const Session& session_;
  const ProfileOptions& options_;
  std::optional<SpanTag> tag_;
  std::string event_name_;
  StackLedger ledger_;
  std::optional<SampleReaders> readers_;
  /// By worker.
  std::vector<RunStacks> runs_;
  /// By lasting number, and the reverse.
  std::vector<HeldStack> stacks_;
  absl::flat_hash_map<std::tuple<u32, u32, u32>, SpanStackId> ids_;
};

}  // namespace reperf
