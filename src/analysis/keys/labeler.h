#pragma once

#include <vector>

#include "analysis/keys/label_reader.h"
#include "analysis/profile/stacks/stack_table.h"
#include "base/index_table.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

/// Finds the label set of each sample. Each worker has its own.
class Labeler {
 public:
  /// The arguments must outlive it. It runs only the keys that are of a sample.
  Labeler(const SortKeys& keys, const Session& session, StackTable& table);

  [[gnu::always_inline]] LabelSetId label(SampleReader& reader) {
    if (!is_of_threads_) return read_label(reader);
    // A CPU's samples come in runs of one thread.
    const TaskView& task = reader.task();
    if (task.tid == last_task_.tid && task.pid == last_task_.pid && task.comm == last_comm_ &&
        !known_ids_.empty()) [[likely]]
      return last_;
    last_task_ = {task.pid, task.tid};
    last_comm_ = task.comm;
    return read_label(reader);
  }

  /// The key must be among those that it runs, and have a reader.
  [[nodiscard]] LabelReader& reader_of(const Key& key) const;
  /// See `LabelReader::follow`.
  void follow(std::span<const TimedRecord> records);

  /// Describes the labels again, since a stream may have renamed threads, and then forgets the
  /// packed values, since the history may reuse its numbers.
  void end_visit();

 private:
  LabelSetId read_label(SampleReader& reader);
  void look_up();
  [[nodiscard]] Label describe(const Key& key, const u64* packed) const;

  const SortKeys& keys_;
  const Session& session_;
  StackTable& table_;
  std::vector<const Key*> label_keys_;
  std::vector<std::pair<const Key*, std::unique_ptr<LabelReader>>> readers_;
  /// All keys go only by the thread's ids and name.
  bool is_of_threads_ = true;
  Task last_task_;
  CommId last_comm_{};
  /// The last sample's values, a place taking two words, and their label set.
  std::vector<u64> packed_;
  LabelSetId last_{};
  /// All values so far, one sample's after the other's, and the label set of each.
  std::vector<u64> known_;
  std::vector<LabelSetId> known_ids_;
  IndexTable known_indexes_;
};

}  // namespace reperf
