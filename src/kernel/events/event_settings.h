#pragma once

#include "format/event_spec.h"
#include "kernel/events/event_syntax.h"
#include "kernel/events/pmu.h"

namespace reperf {

/// Whether the text consists of modifier letters only.
bool looks_like_modifiers(std::string_view text);

/// Applies an event's own modifiers together with its group's. These throw SyntaxError.
void apply_modifiers(EventSpec& event, std::string_view own, std::string_view of_group);

/// Applies the terms between slashes. With a PMU, they may be its fields and aliases too.
void apply_terms(EventSpec& event, std::string_view terms, const Pmu* pmu);

/// "fp", "dwarf", "lbr" or "no".
std::optional<CallGraph> parse_call_graph_mode(std::string_view name);

}  // namespace reperf
