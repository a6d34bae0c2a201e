#include "kernel/events/event_syntax.h"

#include <functional>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Removes and returns what stands before the first of `stops` that is outside quotes.
std::string_view take_before(std::string_view& text, std::string_view stops) {
  size_t length = 0;
  for (bool quoted = false;
       length < text.size() && (quoted || stops.find(text[length]) == std::string_view::npos);
       ++length) {
    if (text[length] == '\'') quoted = !quoted;
  }
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(length);
  return taken;
}

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

bool take(std::string_view& text, char wanted) {
  skip_spaces(text);
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

/// Removes and returns KIND:BINARY:POINT[:MODIFIERS]. A path has slashes, and a function's name may
/// have commas and braces within brackets, or a slash as in Go's net/http.Get.
std::string_view take_probe(std::string_view& text) {
  constexpr std::string_view kOperator = "operator";
  size_t at = std::min(text.find(':', text.find(':') + 1), text.size());
  for (int depth = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (text.substr(0, at).ends_with(kOperator) &&
        std::string_view("<>-/,").find(letter) != std::string_view::npos) {
      while (at + 1 < text.size() &&
             std::string_view("<>=").find(text[at + 1]) != std::string_view::npos)
        ++at;
      continue;
    }
    const std::string_view segment = text.substr(at + 1, text.find('/', at + 1) - at - 1);
    const bool opens_terms =
        letter == '/' && at + 1 + segment.size() < text.size() &&
        (segment.find('=') != std::string_view::npos || is_one_of(segment, "inherit no-inherit"));
    if (depth == 0 && (letter == ',' || letter == '}' || opens_terms)) break;
    if (std::string_view("(<[{").find(letter) != std::string_view::npos) ++depth;
    if (std::string_view(")>]}").find(letter) != std::string_view::npos && depth > 0) --depth;
  }
  const std::string_view taken = trim(text.substr(0, at));
  text.remove_prefix(taken.size());
  return taken;
}

EventText take_event(std::string_view& text) {
  skip_spaces(text);
  const char* start = text.data();
  EventText event;
  // In a breakpoint, a slash introduces the length.
  event.head = probe_kind_of(text)
                   ? take_probe(text)
                   : take_before(text, text.starts_with("mem:") ? ",{} \t\r\n" : ",{}/ \t\r\n");
  if (event.head.empty())
    throw SyntaxError(text, "an event's name is missing", "'reperf list' shows the events.");
  if (const std::string_view opening = text; text.starts_with('/')) {
    text.remove_prefix(1);
    event.terms = take_before(text, "/");
    if (!take(text, '/'))
      throw SyntaxError(opening, "this '/' is never closed",
                        "Write terms as in cpu/event=0x3c,umask=0/.");
    event.modifiers = take_before(text, ",{} \t\r\n");
  }
  event.whole = {start, text.data()};
  if (event.modifiers.starts_with(':')) event.modifiers.remove_prefix(1);
  return event;
}

GroupText take_group(std::string_view& text) {
  skip_spaces(text);
  std::string_view ahead = text;
  const std::string_view name = take_before(ahead, ",{}/:");
  if (!ahead.starts_with('{')) return {.events = {take_event(text)}};

  text = ahead.substr(1);
  GroupText group{.braced = true, .name = trim(name)};
  do {
    group.events.push_back(take_event(text));
  } while (take(text, ','));
  if (text.starts_with('{')) throw SyntaxError(text, "groups cannot be nested");
  if (!take(text, '}'))
    throw SyntaxError(ahead, "this '{' is never closed",
                      "Write a group as in '{cycles,instructions}'.");
  if (take(text, ':')) group.modifiers = take_before(text, ",{} \t\r\n");
  return group;
}

}  // namespace

Error SyntaxError::shown_in(std::string_view text) const {
  if (std::less<>()(where_, text.data()) || std::less<>()(text.data() + text.size(), where_))
    return *this;
  const size_t column = printable(std::string_view(text.data(), where_)).size();
  return Error(formatted("{}\n    {}\n    {}^", what(), printable(text), std::string(column, ' ')),
               fix());
}

std::optional<ProbeKind> probe_kind_of(std::string_view text) {
  if (text.starts_with("uprobe:")) return ProbeKind::entry;
  if (text.starts_with("uretprobe:")) return ProbeKind::on_return;
  if (text.starts_with("usdt:")) return ProbeKind::usdt;
  return std::nullopt;
}

std::vector<GroupText> split_event_list(std::string_view text) {
  std::vector<GroupText> groups;
  do {
    groups.push_back(take_group(text));
  } while (take(text, ','));
  if (!text.empty())
    throw SyntaxError(text, formatted("unexpected '{}'", printable(text.substr(0, 1))),
                      "Separate events with commas.");
  return groups;
}

std::vector<TermText> split_terms(std::string_view text) {
  std::vector<TermText> terms;
  do {
    skip_spaces(text);
    if (text.empty()) break;
    const std::string_view place = text;
    TermText& term = terms.emplace_back(TermText{trim(take_before(text, "=,"))});
    if (term.key.empty()) throw SyntaxError(place, "a term's name is missing");
    if (!take(text, '=')) continue;
    const std::string_view after_sign = text;
    std::string_view value = trim(take_before(text, ","));
    if (value.empty())
      throw SyntaxError(after_sign,
                        formatted("the term '{}' lacks its value", printable(term.key)));
    if (value.size() >= 2 && value.starts_with('\'') && value.ends_with('\''))
      value = value.substr(1, value.size() - 2);
    term.value = value;
  } while (take(text, ','));
  return terms;
}

}  // namespace reperf
