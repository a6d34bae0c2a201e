#pragma once

#include <functional>
#include <span>
#include <string>
#include "analysis/spans/span_rules.h"

namespace reperf {

class Session;

// What `latency` needs to key its rows by system call. A row keeps the call's number as its name.

bool is_syscall_number(std::string_view tracepoint, std::string_view field);

/// Changes the steps that a worker has just read.
using StepAmender = std::function<void(const Session&, std::span<SpanStep>)>;

/// 32-bit tasks have other numbers for their calls. This gives them rows of their own, named as in
/// "i386:3".
StepAmender separate_32_bit_calls(SpanRuleBuilder& rules, const Recording& recording);

/// Gives the name of the call that a row's name stands for.
std::function<std::string(std::string_view row)> syscall_row_namer(const Recording& recording);

}  // namespace reperf
