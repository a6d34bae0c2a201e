#include "fleet/query/census.h"

#include "base/strings/formatted.h"
#include "fleet/query/question_sql.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"

namespace reperf {

void Census::add(std::span<const SqlValue> row) {
  const std::string name(row[1].text);
  const auto count = [&](size_t column) { return static_cast<u64>(row[column].number); };
  const auto time = [&](size_t column) {
    return UtcTime(std::chrono::milliseconds(row[column].number));
  };
  switch (static_cast<CensusRow>(row[0].number)) {
    case CensusRow::file:
      files[name].version = row[2].number;
      files[name].has_impossible_values = count(3) > 0;
      break;
    case CensusRow::choice:
      files[name].selected = count(2);
      files[name].counted = count(3);
      checksum += count(4);
      sample_rows += count(5);
      lost += count(6);
      break;
    case CensusRow::span: {
      HostCoverage& host = hosts[printable(name)];
      if (!row[2].is_null) host.watched.push_back({time(2), time(3)});
      host.intervals += count(4);
      break;
    }
    case CensusRow::label_names:
      for (const std::string_view label : split(name, "{}\",")) {
        if (is_label_name(label)) label_names.emplace(label);
      }
      break;
  }
}

std::vector<std::string> Census::counted_files(bool wholly) const {
  std::vector<std::string> names;
  for (const auto& [name, file] : files) {
    if (file.counted > 0 && (file.counted == file.selected) == wholly) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Census::selected_files() const {
  std::vector<std::string> names;
  for (const auto& [name, file] : files) {
    if (file.selected > 0) names.push_back(name);
  }
  return names;
}

std::vector<HostCoverage> Census::coverage() const {
  std::vector<HostCoverage> all;
  all.reserve(hosts.size());
  for (const auto& [name, found] : hosts) {
    HostCoverage& host = all.emplace_back(found);
    host.host = name;
    std::sort(host.watched.begin(), host.watched.end(),
              [](const UtcSpan& a, const UtcSpan& b) { return a.from < b.from; });
  }
  return all;
}

void Census::check_labels(const Question& question) const {
  const auto check = [&](std::string_view name) {
    if (is_column_label(name) || label_names.contains(std::string(name))) return;
    std::vector<std::string> names{std::string(kHostKey.name)};
    names.insert(names.end(), kRowLabels.begin(), kRowLabels.end());
    names.insert(names.end(), label_names.begin(), label_names.end());
    throw Error(formatted("no profile in the selected time has the label '{}'", printable(name)),
                formatted("{}The labels are {}. --sort also takes sym, dso and time.",
                          suggest(name, names), join(names, ", ")));
  };
  for (const LabelCondition& condition : question.selection.where) check(condition.key);
  for (const Key* key : question.keys.of_samples()) {
    if (key != &kUtcTimeKey) check(key->name);
  }
}

}  // namespace reperf
