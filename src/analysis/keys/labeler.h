#pragma once

#include <vector>

#include "analysis/keys/label_reader.h"
#include "analysis/profile/stacks/stack_table.h"
#include "base/index_table.h"

namespace reperf {

/// Finds the label set of each sample. Each worker has its own.
class Labeler {
 public:
  /// The arguments must outlive it. It runs only the keys that are of a sample.
  Labeler(const SortKeys& keys, const Session& session, StackTable& table);

  [[gnu::always_inline]] LabelSetId label(SampleReader& reader) {
    bool changed = known_ids_.empty();
    u64* next = packed_.data();
    const auto put = [&](u64 value) { changed |= std::exchange(*next++, value) != value; };
    for (const Key* key : label_keys_) {
      if (key->read != nullptr) [[likely]] {
        put(key->read(reader, keys_));
        continue;
      }
      if (key->locate == nullptr) {
        put(reader_of(*key).read(reader));
        continue;
      }
      const Place place = key->locate(reader);
      put(u64{raw(place.binary)} << 32 | raw(place.symbol));
      put(place.offset);
    }
    if (changed) look_up();
    return last_;
  }

  /// The key must be among those that it runs, and have a reader.
  [[nodiscard]] LabelReader& reader_of(const Key& key) const;
  /// See `LabelReader::follow`.
  void follow(std::span<const TimedRecord> records);

  /// Describes the labels again, since a stream may have renamed threads, and then forgets the
  /// packed values, since the history may reuse its numbers.
  void end_visit();

 private:
  void look_up();
  [[nodiscard]] Label describe(const Key& key, const u64* packed) const;

  const SortKeys& keys_;
  const Session& session_;
  StackTable& table_;
  std::vector<const Key*> label_keys_;
  std::vector<std::pair<const Key*, std::unique_ptr<LabelReader>>> readers_;
  /// The last sample's values, a place taking two words, and their label set.
  std::vector<u64> packed_;
  LabelSetId last_{};
  /// All values so far, one sample's after the other's, and the label set of each.
  std::vector<u64> known_;
  std::vector<LabelSetId> known_ids_;
  IndexTable known_indexes_;
};

}  // namespace reperf
