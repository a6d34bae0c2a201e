#include "analysis/keys/labeler.h"

#include <absl/hash/hash.h>

namespace reperf {
namespace {

size_t packed_words(const Key& key) { return key.locate == nullptr ? 1 : 2; }

}  // namespace

Labeler::Labeler(const SortKeys& keys, const Session& session, StackTable& table)
    : keys_(keys), session_(session), table_(table), label_keys_(keys.of_samples()) {
  for (const Key* key : label_keys_) {
    is_of_threads_ = is_of_threads_ && key->is_of_thread;
    packed_.resize(packed_.size() + packed_words(*key));
    if (key->make_reader != nullptr)
      readers_.emplace_back(key, key->make_reader(*key, keys, session));
  }
}

LabelReader& Labeler::reader_of(const Key& key) const {
  return *std::ranges::find_if(readers_, [&](const auto& each) {
            return each.first == &key;
          })->second;
}

void Labeler::follow(std::span<const TimedRecord> records) {
  for (const auto& [key, reader] : readers_) reader->follow(records);
}

Label Labeler::describe(const Key& key, const u64* packed) const {
  if (key.read != nullptr) return key.describe(session_, packed[0]);
  if (key.locate == nullptr) return reader_of(key).describe(packed[0]);
  return key.describe_place(session_, {BinaryId{static_cast<u32>(packed[0] >> 32)},
                                       SymbolIndex{static_cast<u32>(packed[0])}, packed[1]});
}

LabelSetId Labeler::read_label(SampleReader& reader) {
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

void Labeler::look_up() {
  size_t hash = 0;
  for (const u64 value : packed_) hash = absl::HashOf(hash + value);
  const auto is_it = [&](u32 index) {
    // There are too few values for a call of memcmp to pay.
    for (size_t key = 0; key < packed_.size(); ++key) {
      if (known_[index * packed_.size() + key] != packed_[key]) return false;
    }
    return true;
  };
  const u32 index = known_indexes_.find_or_add(static_cast<u32>(hash),
                                               static_cast<u32>(known_ids_.size()), is_it);
  if (index == known_ids_.size()) {
    known_.insert(known_.end(), packed_.begin(), packed_.end());
    LabelSet labels;
    labels.reserve(label_keys_.size());
    const u64* packed = packed_.data();
    for (const Key* key : label_keys_)
      labels.push_back(describe(*key, std::exchange(packed, packed + packed_words(*key))));
    known_ids_.push_back(std::ranges::any_of(label_keys_, &Key::settles_late)
                             ? table_.add(std::move(labels))
                             : table_.intern(std::move(labels)));
  }
  last_ = known_ids_[index];
}

void Labeler::end_visit() {
  const u64* packed = known_.data();
  for (const LabelSetId id : known_ids_) {
    for (size_t position = 0; position < label_keys_.size(); ++position) {
      const Key& key = *label_keys_[position];
      if (!key.is_final) table_.replace(id, position, describe(key, packed));
      packed += packed_words(key);
    }
  }
  known_.clear();
  known_ids_.clear();
  known_indexes_ = {};
  for (const auto& [key, reader] : readers_) reader->forget();
}

}  // namespace reperf
