#include "fleet/compaction/compaction.h"

#include <algorithm>

#include "base/threads/parallel.h"
#include "fleet/compaction/day_merger.h"
#include "fleet/store/store_listing.h"

namespace reperf {
namespace {

/// A larger backlog is listed and merged in rounds.
constexpr size_t kAgentsFilesPerRound = 500'000;

DuckDbLimits compaction_limits(unsigned threads) {
  constexpr unsigned kUsualThreads = 4;
  if (threads == 0) threads = std::min(kUsualThreads, available_cpus());
  return {.threads = threads, .memory_bytes = (1024 + u64{256} * threads) * kMiB};
}

class StoreCompactor {
 public:
  StoreCompactor(const StoreAddress& address, const CompactionOptions& options,
                 const CompactionProgress& progress)
      : address_(address),
        options_(options),
        progress_(progress),
        database_(compaction_limits(options.threads)),
        store_(StoreFiles::open(address)),
        sources_(database_, address, progress.bad_file),
        deletions_(address, options.grace) {
    if (address.is_s3()) database_.allow_s3(S3Settings::current());
  }

  /// Returns whether the store has files on those days.
  bool compact(const DayRange& days) {
    while (true) {
      const StoreListing listing = list_store(address_, days, kAgentsFilesPerRound);
      strays_ = listing.describe_strays();
      for (const std::string& name : listing.foreign)
        sources_.leave_out(name, "it is not named like a store's files, or is no regular file");
      const bool has_changed = merge_days(listing.files);
      if (!listing.is_cut_short || !has_changed) return !listing.files.empty();
      deletions_.drain();
    }
  }

  void finish() {
    deletions_.drain();
    if (!strays_.empty()) progress_.note(strays_);
  }

 private:
  bool merge_days(std::span<const std::string> names) {
    bool has_changed = false;
    while (!names.empty()) {
      const auto end = std::ranges::find_if(names, [&](const std::string& name) {
        return day_of_file(name) != day_of_file(names[0]);
      });
      const DayCompaction outcome =
          DayMerger(database_, sources_, *store_, deletions_, options_.most_rows)
              .run({names.begin(), end});
      if (outcome.files_replaced + outcome.files_written > 0) {
        has_changed = true;
        progress_.day_done(outcome);
      }
      names = {end, names.end()};
    }
    return has_changed;
  }

  const StoreAddress& address_;
  const CompactionOptions& options_;
  const CompactionProgress& progress_;
  DuckDb database_;
  std::unique_ptr<StoreFiles> store_;
  MergeSources sources_;
  DeletionQueue deletions_;
  std::string strays_;
};

}  // namespace

bool compact_store(const StoreAddress& address, const CompactionOptions& options,
                   const CompactionProgress& progress) {
  StoreCompactor compactor(address, options, progress);
  bool has_files = options.days.empty() && compactor.compact({});
  for (const std::string& day : options.days) has_files |= compactor.compact({day, day});
  compactor.finish();
  return has_files;
}

}  // namespace reperf
