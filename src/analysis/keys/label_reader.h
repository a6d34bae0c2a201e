#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "analysis/keys/keys.h"
#include "reading/session/timed_record.h"

namespace reperf {

/// Reads a key that needs tables or a state. Each worker has its own.
class LabelReader {
 public:
  LabelReader() = default;
  LabelReader(const LabelReader&) = delete;
  LabelReader& operator=(const LabelReader&) = delete;
  virtual ~LabelReader() = default;

  /// These two are as in `Key`.
  virtual u64 read(SampleReader& reader) = 0;
  [[nodiscard]] virtual Label describe(u64 packed) const { return {static_cast<i64>(packed)}; }
  /// For a key that follows records: gets each run of them before its samples are read.
  virtual void follow(std::span<const TimedRecord>) {}
  /// No packed value is in use any more, and the history may reuse its numbers.
  virtual void forget() {}
};

/// For `Key::make_reader`.
template <class Reader>
std::unique_ptr<LabelReader> make_label_reader(const Key& key, const SortKeys& keys,
                                               const Session& session) {
  return std::make_unique<Reader>(key, keys, session);
}

/// Numbers texts, and allocates only for a new one.
class LabelTexts {
 public:
  u64 number_of(std::string_view text) {
    if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
    const u64 number = texts_.size();
    numbers_.emplace(texts_.emplace_back(text), number);
    return number;
  }
  const std::string& operator[](u64 number) const { return texts_[number]; }

 private:
  std::deque<std::string> texts_;
  absl::flat_hash_map<std::string_view, u64> numbers_;
};

}  // namespace reperf
