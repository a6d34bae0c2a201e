#include "agent/server_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "analysis/keys/keys.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kServiceLabel = "service_name";

std::string profile_type_of(const ProfileEvent& event) {
  if (event.is_wall_clock) return "wall";
  std::string_view modified = event.name;
  if (is_one_of(take_until(modified, ':'), "cpu-clock task-clock"))
    return std::string(kCpuProfileType);
  std::string words = event.name;
  std::ranges::replace_if(
      words, [](u8 c) { return !absl::ascii_isalnum(c); }, ' ');
  const std::string type = join(split(words, " "), "_");
  return type.empty() || absl::ascii_isdigit(static_cast<u8>(type[0])) ? "event_" + type : type;
}

/// Pyroscope refuses a whole profile for one value that is not UTF-8, or is over 2,048 bytes.
std::string server_label_value(std::string_view text) {
  std::string value = printable(text);
  size_t size = std::min<size_t>(value.size(), 2048);
  while ((static_cast<u8>(value[size]) & 0xc0) == 0x80) --size;
  value.resize(size);
  return value;
}

}  // namespace

std::vector<ProfileEvent> events_for_servers(std::vector<ProfileEvent> events) {
  std::set<std::string> taken;
  for (ProfileEvent& event : events) {
    event.name = profile_type_of(event);
    while (!taken.insert(event.name).second) event.name += '_';
  }
  return events;
}

std::vector<NamedLabels> row_labels(const Profile& profile) {
  std::vector<NamedLabels> sets(profile.label_sets.size());
  for (size_t set = 0; set < sets.size(); ++set) {
    for (size_t key = 0; key < profile.label_keys.size(); ++key) {
      const std::string& text = profile.label_sets[set][key].text;
      if (!text.empty())
        sets[set].emplace_back(profile.label_keys[key]->name, server_label_value(text));
    }
  }
  return sets;
}

NamedLabels host_labels(const IntervalProfile& interval) {
  NamedLabels labels;
  labels.emplace_back("host", server_label_value(interval.host));
  for (const auto& [key, value] : interval.labels) {
    if (!value.empty()) labels.emplace_back(key, server_label_value(value));
  }
  return labels;
}

NamedLabels host_and_service_labels(const IntervalProfile& interval) {
  NamedLabels labels = host_labels(interval);
  if (std::ranges::none_of(labels, [](const auto& label) { return label.first == kServiceLabel; }))
    labels.emplace_back(kServiceLabel, "reperf");
  return labels;
}

void use_conventional_names(NamedLabels& labels) {
  std::string pod_namespace;
  for (auto& [name, value] : labels) {
    if (name == "host") {
      name = "host.name";
    } else if (name == kServiceLabel) {
      name = "service.name";
    } else if (name == "comm") {
      name = "thread.name";
    } else if (name == "container") {
      const bool is_id = value.size() == 12 && parse_integer<u64>(value, 16);
      name = is_id ? "container.id" : "container.name";
    } else if (name == "pod") {
      const size_t slash = value.find('/');
      name = slash == std::string::npos ? "k8s.pod.uid" : "k8s.pod.name";
      if (slash == std::string::npos) continue;
      pod_namespace = value.substr(0, slash);
      value.erase(0, slash + 1);
    }
  }
  if (!pod_namespace.empty()) labels.emplace_back("k8s.namespace.name", pod_namespace);
}

}  // namespace reperf
