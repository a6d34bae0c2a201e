#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "kernel/events/probe_source.h"

namespace reperf {

/// One event as the user wrote it. All views point into the parsed text.
struct EventText {
  std::string_view whole;
  /// What stands before the terms; with no terms, everything, modifiers included.
  std::string_view head;
  /// What stands between the slashes.
  std::optional<std::string_view> terms;
  /// What follows the terms.
  std::string_view modifiers;
};

/// Events in braces, or one event on its own.
struct GroupText {
  bool braced = false;
  std::string_view name;
  std::vector<EventText> events;
  std::string_view modifiers;
};

struct TermText {
  std::string_view key;
  std::optional<std::string_view> value;
};

/// An error at a known place in the text of an event list.
class SyntaxError : public Error {
 public:
  SyntaxError(std::string_view where, const std::string& cause, std::string fix = {})
      : Error(cause, std::move(fix)), where_(where.data()) {}

  /// The same error with `text` shown and a mark under the place, if that lies in it.
  [[nodiscard]] Error shown_in(std::string_view text) const;

 private:
  const char* where_;
};

/// The kind of probe that an event's text starts with, if any.
std::optional<ProbeKind> probe_kind_of(std::string_view text);

/// Splits the argument of -e by its punctuation alone. Throws SyntaxError.
std::vector<GroupText> split_event_list(std::string_view text);

/// Splits "a=1,b,c='x,y'". Quotes around a value are removed.
std::vector<TermText> split_terms(std::string_view text);

}  // namespace reperf
