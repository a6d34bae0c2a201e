#pragma once

#include <absl/container/flat_hash_map.h>

#include <cassert>
#include <deque>
#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// Interned strings. Id 0 is the empty string of something unknown. The ids of strings that were
/// dropped are used again.
template <class Id>
class StringTable {
 public:
  Id intern(std::string_view text) {
    if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
    if (free_.empty()) {
      free_.push_back(Id{static_cast<u32>(texts_.size())});
      texts_.emplace_back();
    }
    const Id id = free_.back();
    free_.pop_back();
    ids_.emplace(texts_[raw(id)] = text, id);
    return id;
  }

  std::string_view operator[](Id id) const {
    assert(raw(id) < texts_.size());
    return texts_[raw(id)];
  }

  /// One more than the highest id.
  [[nodiscard]] size_t size() const { return texts_.size(); }

  /// `used` is indexed by id.
  void keep_only(const std::vector<bool>& used) {
    const size_t first = free_.size();
    for (const auto& [text, id] : ids_) {
      if (!used[raw(id)]) free_.push_back(id);
    }
    for (size_t index = first; index < free_.size(); ++index) {
      std::string& text = texts_[raw(free_[index])];
      ids_.erase(text);
      std::string().swap(text);
    }
  }

 private:
  std::deque<std::string> texts_{""};
  absl::flat_hash_map<std::string_view, Id, absl::Hash<std::string_view>, std::equal_to<>> ids_;
  std::vector<Id> free_;
};

}  // namespace reperf
