#include "analysis/keys/keys.h"

#include "base/formatted.h"

namespace reperf {

KeyValue Key::value(const Profile& profile, LabelSetId labels, const Place& place) const {
  if (!is_of_sample()) return of_place(profile, place);
  const Label& label = profile.label(labels, *this);
  return {label.number, label.text};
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
  for (const auto part : {key_table(), memory_key_table(), branch_key_table()}) {
    for (const Key& key : part) keys.push_back(&key);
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
    throw Error(formatted("'{}' does not say {}", recording.name, key->tells),
                formatted("Record again with {}.", key->recorded_by));
  }
}

SortKeys parse_sort_keys(std::string_view text, SortKeys usual) {
  const std::vector<const Key*> known = all_keys();
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const Key* key : known) names.emplace_back(key->name);
  const std::string choices = formatted("The keys are {}.", join(names, ", "));

  SortKeys keys = std::move(usual);
  keys.before_weight = 0;
  if (!text.starts_with('+')) keys.list.clear();
  for (const std::string_view word : split(text, "+, ")) {
    const std::string wanted = word == "tid" ? "pid" : lower_case(word);
    if (wanted == "overhead") {
      keys.before_weight = keys.list.size();
      continue;
    }
    const auto key =
        std::ranges::find_if(known, [&](const Key* row) { return row->name.starts_with(wanted); });
    if (key == known.end())
      throw Error(formatted("reperf cannot sort by '{}'", printable(word)),
                  suggest(word, names) + choices);
    keys = keys.with({*key});
    if ((*key)->needs == PERF_SAMPLE_BRANCH_STACK) keys.weighing = Weighing::branches;
  }
  if (keys.list.empty()) throw Error("no key is named", choices);
  return keys;
}

}  // namespace reperf
