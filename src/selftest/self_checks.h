#pragma once

#include <optional>
#include <span>
#include <string>

#include "kernel/events/event_sources.h"
#include "selftest/requirements.h"

namespace reperf {

enum class Verdict : u8 { ok, skipped, failed };

struct CheckResult {
  Verdict verdict = Verdict::ok;
  std::string reason;
  /// The rest of the error behind the reason, with its fix.
  std::string details;
};

inline CheckResult judge(bool passed, std::string complaint) {
  return passed ? CheckResult{} : CheckResult{Verdict::failed, std::move(complaint)};
}

struct CheckContext {
  EventSources sources;
  std::optional<std::string> vmlinux;
};

/// An experiment on the running kernel whose answer is known beforehand.
struct SelfCheck {
  std::string_view title;
  CheckResult (*experiment)(const CheckContext&);
  Requirement requirement;

  /// An error is a skip only if the kernel withholds the requirement. Any other error, and a wrong
  /// answer, is a failure.
  [[nodiscard]] CheckResult run(const CheckContext& context) const;
};

std::span<const SelfCheck> self_checks();

}  // namespace reperf
