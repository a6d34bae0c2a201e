#pragma once

#include <memory>
#include <vector>

#include "analysis/profile/profile_builder.h"
#include "analysis/profile/stacks/profile_merger.h"
#include "base/threads/once.h"

namespace reperf {

/// Reduces a session's samples to a profile, each weighted by its period.
class Profiler {
 public:
  /// The arguments must outlive it. Throws if the recording lacks what the options need.
  Profiler(Session& session, const ProfileOptions& options);

  /// Reads all the samples that the session has ready. See UnorderedVisit for `should_pause`.
  void consume(const std::function<bool()>& should_pause = {});
  /// The samples since the last call.
  Profile take();
  /// The same, but they stay for the next call.
  Profile peek();

 private:
  struct Worker {
    Worker(const Session& session, const ProfileOptions& options) : builder(session, options) {}

    ProfileBuilder builder;
    /// By event.
    std::vector<Weight> totals;
    std::vector<u64> latencies;
  };

  Worker& worker_at(unsigned number);
  /// For keys that follow records. The workers sort, and take turns to add to one table.
  void consume_in_time_order(SampleReader& reader);
  void add(std::span<const TimedRecord> records, SampleReader& reader, unsigned worker);
  void add_branches(SampleReader& reader, Worker& own) const;
  /// Made on first use, by any worker.
  ProfileMerger& merger();
  /// Empties all workers' tables into the merger.
  void merge_tables();
  /// Adds all that a profile needs besides its stacks.
  void complete(Profile& profile) const;

  Session& session_;
  const ProfileOptions& options_;
  std::vector<std::unique_ptr<Worker>> workers_;
  /// A single small table needs none.
  Once making_merger_;
  std::optional<ProfileMerger> merger_;
};

Profile build_profile(Session& session, const ProfileOptions& options);

}  // namespace reperf
