#include "fleet/query/store_keys.h"

#include "base/strings/formatted.h"
#include "fleet/store/layout.h"

namespace reperf {
namespace {

constexpr u64 kUsualTimeQuantum = 60 * kNanosPerSecond;

const Key* own_label_key(const std::string& name, SortKeys& keys) {
  struct OwnedKey {
    std::string name;
    std::string heading;
    Key key;
  };
  const auto owned = std::make_shared<OwnedKey>();
  owned->name = name;
  owned->heading = upper_case(name.substr(0, 1)) + name.substr(1);
  owned->key = {.name = owned->name, .heading = owned->heading, .text_field = owned->name};
  return keys.own_keys.emplace_back(owned, &owned->key).get();
}

const Key* store_key_for(std::string_view word, SortKeys& keys) {
  const std::string name = word == "sym" ? "symbol" : lower_case(word);
  for (const Key* key : keys.with(
           {&kSymbolKey, &kBinaryKey, &kUtcTimeKey, &kHostKey, &kCommKey, &kStateKey, &kVmKey})) {
    if (key->name == name) return key;
  }
  if (is_label_name(name)) return own_label_key(name, keys);
  throw Error(formatted("a store cannot be sorted by '{}'", printable(word)),
              formatted("The keys are sym, dso, time, host, {} and those of the agents' --label.",
                        join(kRowLabels, ", ")));
}

}  // namespace

constexpr Key kUtcTimeKey{
    .name = "time",
    .heading = "Time",
    .compare = [](const KeyValue& a, const KeyValue& b) { return a.number <=> b.number; },
    .text_field = "time",
    .number_field = "time_ns"};
constexpr Key kHostKey{.name = "host", .heading = "Host", .text_field = "host"};

bool is_label_name(std::string_view name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

SortKeys parse_store_keys(std::string_view text, SortKeys usual) {
  SortKeys keys = std::move(usual);
  if (!text.starts_with('+')) keys.list.clear();
  for (const std::string_view word : split(text, "+, ")) {
    const Key* key = store_key_for(word, keys);
    if (!keys.has(*key)) keys.list.push_back(key);
  }
  if (keys.list.empty()) throw Error("no key is named", "Try --sort host,sym.");
  keys.order.clear();
  for (const Key* key : keys) keys.order.push_back({key});
  keys.time_quantum = kUsualTimeQuantum;
  return keys;
}

}  // namespace reperf
