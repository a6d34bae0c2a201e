#include "analysis/syscalls/syscall_keys.h"

#include <algorithm>
#include "analysis/syscalls/task_cache.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/syscalls/syscall_names.h"
#include "reading/session/session.h"

namespace reperf {

bool is_syscall_number(std::string_view tracepoint, std::string_view field) {
  return tracepoint.starts_with("raw_syscalls:") && field == "id";
}

StepAmender separate_32_bit_calls(SpanRuleBuilder& rules, const Recording& recording) {
  const MachineAbis abis(recording.features.arch);
  if (abis.compat == abis.native) return {};
  const u8 namer = rules.add_namer([abis](u64 number) {
    return formatted("{}:{}", abi_name(abis.compat), static_cast<i32>(number));
  });
  return [abis, namer](const Session& session, std::span<SpanStep> steps) {
    CallingTasks tasks;
    for (SpanStep& step : steps) {
      if (step.namer == SpanKey::kNoNamer) continue;
      const CallingTask& task =
          tasks.at(session.history(), {step.pid, step.tid}, {step.time, kEndOfTime.position});
      if (abis.of(static_cast<i32>(step.key), task.is_32_bit) == abis.compat) step.namer = namer;
    }
  };
}

std::function<std::string(std::string_view)> syscall_row_namer(const Recording& recording) {
  return [abis = MachineAbis(recording.features.arch)](std::string_view row) {
    const size_t colon = row.find(':');
    const auto number = parse_integer<i32>(row.substr(colon + 1));
    if (!number) return std::string(row);
    const std::vector<NamedNumber> names =
        syscall_names(abis.of(*number, colon != std::string_view::npos));
    const auto known = std::ranges::find(names, *number, &NamedNumber::number);
    return known != names.end() ? std::string(known->name) : unknown_syscall_name(*number);
  };
}

}  // namespace reperf
