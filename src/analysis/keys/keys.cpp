#include "analysis/keys/keys.h"

#include "analysis/keys/trace_keys.h"
#include "base/strings/formatted.h"

namespace reperf {

std::string Key::heading_for(std::span<const ProfileEvent> events) const {
  if (trace_field != nullptr) return trace_field->heading_for(events);
  return formatted("{:>{}}", heading, least_width);
}

KeyValue Key::value(const Profile& profile, LabelSetId labels, const Place& place) const {
  if (!is_of_sample()) return of_place(profile, place);
  const Label& label = profile.label(labels, *this);
  if (in_row != InRow::ratio) return {label.number, label.text};
  const auto packed = static_cast<u64>(label.number);
  return {scaled_ratio(packed >> 32, static_cast<u32>(packed))};
}

std::strong_ordering Key::order(const KeyValue& a, const KeyValue& b) const {
  return compare != nullptr ? compare(a, b)
                            : std::tie(a.text, a.number) <=> std::tie(b.text, b.number);
}

void Key::write(const KeyCell& cell, const KeyValue& value) const {
  print != nullptr ? print(cell, value) : cell.name(value.text);
}

size_t Key::width(const KeyValue& value) const {
  if (measure != nullptr) return measure(value);
  if (print == nullptr) return value.text.size();
  TextBuffer out;
  print({out}, value);
  return out.size();
}

std::string Key::field_text(const KeyValue& value) const {
  return spell != nullptr ? spell(value) : std::string(value.text);
}

std::string Key::text(const KeyValue& value) const {
  if (print == nullptr) return std::string(value.text);
  TextBuffer out;
  print({out}, value);
  return std::string(trim(out.text()));
}

std::vector<const Key*> all_keys() {
  std::vector<const Key*> keys;
  for (const auto part : {key_table(), context_key_table(), trace_key_table(), memory_key_table(),
                          share_key_table(), branch_key_table(), block_key_table()}) {
    for (const Key& key : part) {
      if (std::ranges::find(keys, key.name, &Key::name) == keys.end()) keys.push_back(&key);
    }
  }
  return keys;
}

SortKeys SortKeys::with(std::initializer_list<const Key*> more) const {
  SortKeys keys = *this;
  for (const Key* key : more) {
    if (!keys.has(*key)) keys.list.push_back(key);
  }
  return keys;
}

bool SortKeys::names(Figure figure) const {
  return std::ranges::find(order, figure, &Field::figure) != order.end() ||
         std::ranges::find(fields, figure, &Field::figure) != fields.end();
}

bool SortKeys::needs_time_order() const {
  return std::ranges::any_of(list, [](const Key* key) { return key->follows.has_value(); });
}

void SortKeys::replace(const Key& key, const Key& other) {
  for (auto* keys : {&list, &joined}) std::replace(keys->begin(), keys->end(), &key, &other);
  for (auto* named : {&order, &fields})
    std::replace(named->begin(), named->end(), Field{&key}, Field{&other});
}

Grain SortKeys::grain() const {
  Grain finest = Grain::binary;
  for (const Key* key : list) finest = std::max(finest, key->grain);
  return finest;
}

std::vector<const Key*> SortKeys::of_samples() const {
  std::vector<const Key*> keys = list;
  std::erase_if(keys, [](const Key* key) { return !key->is_of_sample(); });
  return keys;
}

std::vector<const Key*> SortKeys::of_frames() const {
  std::vector<const Key*> keys = list;
  std::erase_if(keys, [](const Key* key) { return key->is_of_sample(); });
  return keys;
}

void SortKeys::check_against(const Recording& recording) const {
  for (const Key* key : list) {
    if (key->tells.empty() || recording.events.samples(key->needs)) continue;
    if (key->follows && recording.events.tracks(*key->follows)) continue;
    throw Error(formatted("'{}' does not say {}", recording.name, key->tells),
                formatted("Record again with {}.", key->recorded_by));
  }
}

}  // namespace reperf
