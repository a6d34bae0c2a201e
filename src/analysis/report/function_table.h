#pragma once

#include <optional>
#include "analysis/profile/named_profile.h"

namespace reperf {

/// Which of a profile's stacks a view shows.
struct StackChoice {
  u32 event = 0;
  std::optional<u32> thread;

  [[nodiscard]] bool accepts(const NamedProfile::Stack& stack) const {
    return stack.event == event && (!thread || stack.thread == *thread);
  }
};

struct FunctionRow {
  u32 function;
  Weight self;
  /// With its callees; a recursive function counts once.
  Weight total;
};

/// The functions in the chosen stacks, heaviest first.
std::vector<FunctionRow> function_rows(const NamedProfile& profile, const StackChoice& choice,
                                       bool by_total);

enum class Relatives : u8 { callers, callees };

/// A function as it is reached along one path from a row.
struct Relative {
  /// A frame of a stack.
  struct Occurrence {
    u32 stack;
    u32 frame;
  };

  u32 function;
  Weight weight;
  std::vector<Occurrence> occurrences;
};

/// Where paths from a row start.
Relative first_relative(const NamedProfile& profile, const StackChoice& choice, u32 function,
                        Relatives direction);
/// One step further, heaviest first.
std::vector<Relative> next_relatives(const NamedProfile& profile, const Relative& from,
                                     Relatives direction);

}  // namespace reperf
