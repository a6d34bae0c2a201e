#include "analysis/sharing/line_variables.h"

#include "base/strings/formatted.h"

namespace reperf {
namespace {

std::string accessing_function(Frame code) {
  if (!code.named()) name_frame(code);
  if (code.named()) return std::string(code.name());
  const SymbolIndex range = find_unnamed_function(*code.binary, FileOffset{code.offset}).function;
  return range != SymbolIndex::none ? std::string(FunctionEntry(*code.binary, range).name())
                                    : formatted("{}+{:#x}", code.binary->short_name(), code.offset);
}

std::string accessed_variable(const Frame& data) {
  if (!data.named()) return data.binary->short_name();
  return data.symbol_offset == 0 ? std::string(data.name())
                                 : formatted("{}+{:#x}", data.name(), data.symbol_offset);
}

std::vector<std::string> busiest_first(const std::map<std::string, u64>& samples) {
  std::vector<std::string> names;
  names.reserve(samples.size());
  for (const auto& [name, count] : samples) names.push_back(name);
  std::ranges::stable_sort(names, std::greater(),
                           [&](const std::string& name) { return samples.at(name); });
  return names;
}

}  // namespace

std::vector<LineVariable> variables_on_line(std::span<const Access> line, u64 line_size) {
  std::vector<LineVariable> variables;
  for (auto next = line.begin(); next != line.end();) {
    const u64 position = next->place.position;
    LineVariable& variable = variables.emplace_back();
    variable.offset = position % line_size;
    variable.name = accessed_variable(next->data);
    std::set<Tid> threads;
    std::map<std::string, u64> writers;
    std::map<std::string, u64> readers;
    for (; next != line.end() && next->place.position == position; ++next) {
      next->count_into(variable.counts);
      threads.insert(next->task.tid);
      const AccessCounts own = next->counts();
      const std::string function = accessing_function(next->code);
      if (has_writes(own)) writers[function] += next->samples;
      if (own.loads > 0) readers[function] += next->samples;
    }
    variable.threads = threads.size();
    variable.writers = busiest_first(writers);
    variable.readers = busiest_first(readers);
  }
  return variables;
}

}  // namespace reperf
