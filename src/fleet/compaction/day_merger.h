#pragma once

#include <map>
#include <vector>

#include "fleet/compaction/compaction.h"
#include "fleet/compaction/deletions.h"
#include "fleet/compaction/file_audit.h"
#include "fleet/compaction/merge_plan.h"
#include "fleet/compaction/merge_sources.h"

namespace reperf {

/// Merges the listed files of one day.
class DayMerger {
 public:
  using Names = MergeSources::Names;

  DayMerger(DuckDb& database, MergeSources& sources, StoreFiles& store, DeletionQueue& deletions,
            u64 most_rows);

  /// The names are in order, and there is at least one.
  DayCompaction run(Names names);

 private:
  /// Agents' files that wait to be merged, with copies of their rows on our own disk.
  struct Piece {
    std::vector<std::string> names;
    std::vector<UniqueFd> copies;
    u64 sample_rows = 0;
    u64 bytes = 0;
  };

  void take_stock(Names merged);
  void merge_agents_files(Names names);
  void copy_into_piece(Names names);
  void merge_piece();
  /// Those that share an interval with a later one.
  std::vector<std::string> overlapped_files();
  void merge_again(std::vector<std::string> names);
  void audit_stored(Names names);
  void audit_later_copies(Names sources);
  /// The sources have been audited.
  void merge(Names sources, const std::function<std::string(Names)>& rows_of);
  /// False if another compaction has deleted a source.
  bool publish(const std::string& rows, Names sources);
  void drop(Names names);

  DuckDb& database_;
  MergeSources& sources_;
  StoreFiles& store_;
  DeletionQueue& deletions_;
  u64 most_rows_;
  FileAudit audit_;
  Piece piece_;
  /// The merged files that count, whose intervals are in the table `stock`.
  std::map<std::string, MergedFileSize> merged_;
  std::set<std::string> written_;
  u32 generation_ = 0;
  DayCompaction outcome_;
};

}  // namespace reperf
