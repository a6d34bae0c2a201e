#include "reading/samples/sample_filter.h"

#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "reading/session/session.h"
#include "symbols/functions.h"

namespace reperf {
namespace {

Error bad_time(std::string_view text) {
  return Error(
      formatted("'{}' is not a time range", printable(text)),
      "Write START,STOP in seconds as 'reperf script' prints them (either may be left out), "
      "or a share such as 10%/2 or 0%-25%.");
}

std::optional<Timestamp> parse_seconds(std::string_view text) {
  constexpr size_t kDigits = 9;
  // `script` prints a colon after a time, and people write the unit.
  if (text.ends_with(':') || text.ends_with('s')) text.remove_suffix(1);
  if (text.empty() || text == ".") return std::nullopt;
  const std::string_view whole = take_until(text, '.');
  const auto seconds = whole.empty() ? std::optional(u64{0}) : parse_integer<u64>(whole);
  if (!seconds || *seconds >= ~u64{0} / kNanosPerSecond || text.size() > kDigits)
    return std::nullopt;
  const auto nanos = parse_integer<u64>(std::string(text).append(kDigits - text.size(), '0'));
  if (!nanos) return std::nullopt;
  return Timestamp{*seconds * kNanosPerSecond + *nanos};
}

TimeRange parse_absolute_range(std::string_view text) {
  std::string_view stop = text;
  const std::string_view start = take_until(stop, ',');
  const TimeRange all;
  const auto first = start.empty() ? all.first : parse_seconds(start);
  const auto last = stop.empty() ? all.last : parse_seconds(stop);
  if (!first || !last || *first > *last) throw bad_time(text);
  return {*first, *last};
}

/// A space after a '%' stays, since it may part two ranges.
std::string without_spaces_around(std::string_view text, std::string_view marks) {
  std::string tight;
  for (const std::string_view word : split(text, " \t\r\n")) {
    const bool joins = tight.empty() || marks.find(word.front()) != std::string_view::npos ||
                       (marks.find(tight.back()) != std::string_view::npos && tight.back() != '%');
    tight.append(joins ? "" : " ").append(word);
  }
  return tight;
}

/// Spaces part ranges, but people also put them around the comma within one.
std::vector<TimeRange> parse_absolute_ranges(std::string_view text) {
  const auto commas = [](std::string_view word) { return std::ranges::count(word, ','); };
  const std::string tight = without_spaces_around(text, ",");
  std::vector<std::string_view> words = split(tight, " ");
  // In "1, 3,4" the first range has no end.
  if (std::ranges::any_of(words, [&](std::string_view word) { return commas(word) > 1; }))
    words = split(text, " \t\r\n");
  std::vector<TimeRange> ranges;
  for (const std::string_view word : words) {
    // "3 5" could be one range or two.
    if (words.size() > 1 && commas(word) == 0) throw bad_time(text);
    ranges.push_back(parse_absolute_range(word));
  }
  return ranges;
}

std::optional<double> parse_share(std::string_view text) {
  if (!text.ends_with('%')) return std::nullopt;
  const auto percent = parse_real(text.substr(0, text.size() - 1));
  return percent ? std::optional(*percent / 100) : std::nullopt;
}

TimeRange parse_share_range(std::string_view text, const Features& features) {
  std::optional<double> from;
  std::optional<double> to;
  std::string_view rest = text;
  if (text.find('-') != std::string_view::npos) {
    from = parse_share(take_until(rest, '-'));
    to = parse_share(rest);
  } else if (const auto share = parse_share(take_until(rest, '/'))) {
    const u32 number = rest.empty() ? 1 : parse_integer<u32>(rest).value_or(0);
    from = *share * (number - 1.0);
    to = *share * number;
  }
  constexpr double kRoundingSlack = 1e-9;
  if (!from || !to || *from < 0 || *from >= *to || *to > 1 + kRoundingSlack) throw bad_time(text);
  if (features.last_sample == Timestamp{}) {
    throw Error("this recording does not say when its first and last samples were taken",
                "Give --time in seconds, as START,STOP.");
  }
  const auto span = static_cast<double>(features.last_sample - features.first_sample);
  const auto at = [&](double share) {
    return features.first_sample + static_cast<u64>(std::round(share * span));
  };
  // Neighbouring shares must not both take the sample on their border.
  return {at(*from), *to < 1 - kRoundingSlack ? Timestamp{raw(at(*to)) - 1} : features.last_sample};
}

}  // namespace

bool SampleFilter::accepts(const Binary& binary) const {
  return binaries.empty() || binaries.contains(binary.short_name()) ||
         binaries.contains(binary.long_name());
}

TimeSpan SampleFilter::clip(TimeSpan span) const {
  if (times.empty()) return span;
  const Timestamp end = span.start + span.nanos;
  TimeSpan wanted{end};
  // The ranges may overlap, and come in any order.
  for (Timestamp time = span.start; time < end;) {
    Timestamp from = end;
    Timestamp until = end;
    for (const TimeRange& range : times) {
      if (range.last <= time || std::max(range.first, time) >= from) continue;
      from = std::max(range.first, time);
      until = std::min(range.last, end);
    }
    wanted = {std::min(wanted.start, from), wanted.nanos + (until - from)};
    time = until;
  }
  return wanted;
}

void SampleFilter::check_against(const Recording& recording) const {
  for (const RecordedEvent& event : recording.events) {
    if (event.attr.is_dummy()) continue;
    if ((!cpus.empty() || socket) && !event.attr.samples(PERF_SAMPLE_CPU)) {
      throw Error(formatted("samples of '{}' do not say which CPU they came from", event.name),
                  formatted("Leave out {}, or record again with --sample-cpu.",
                            socket ? "--socket-filter" : "--cpu"));
    }
    if (!times.empty() && !event.attr.samples(PERF_SAMPLE_TIME)) {
      throw Error(formatted("samples of '{}' have no times", event.name),
                  "Leave out --time, or record again with -T.");
    }
  }
}

std::vector<Pid> find_recorded_vms(const VmChoice& choice, const Session& session) {
  if (choice.empty()) return {};
  return choice.resolve(vms_with_stand_ins(session.history()),
                        formatted("in '{}'", session.recording().name));
}

bool FilterMatcher::matches_vm(Pid pid) {
  const auto [entry, added] = by_process_.try_emplace(pid);
  if (!added) return entry->second;
  const GuestTable& guests = history_.binaries().guest_table();
  return entry->second = filter_.vms.matches(pid, guests,
                                             guests.is_vm(pid) ? stand_in_name(history_, pid) : "");
}

template <class Decide>
bool FilterMatcher::remember(std::vector<Verdict>& verdicts, size_t index, Decide decide) {
  if (index >= verdicts.size()) verdicts.resize(index + 1);
  if (verdicts[index] == Verdict::open)
    verdicts[index] = decide() ? Verdict::accepted : Verdict::rejected;
  return verdicts[index] == Verdict::accepted;
}

bool FilterMatcher::matches(const TaskView& task) {
  if (!allows(filter_.pids, task.pid) || !allows(filter_.tids, task.tid)) return false;
  if (!filter_.vms.empty() && !matches_vm(task.pid)) return false;
  if (filter_.comms.empty()) return true;
  const auto named = [&] { return filter_.comms.contains(history_.label(task.comm, task.tid)); };
  return task.comm == CommId::none ? named() : remember(by_comm_, raw(task.comm), named);
}

bool FilterMatcher::matches(const Binary& binary, SymbolIndex symbol) {
  const size_t id = raw(binary.id());
  const bool in_binary = remember(by_binary_, id, [&] { return filter_.accepts(binary); });
  if (!in_binary || filter_.symbols.empty()) return in_binary;
  if (symbol == SymbolIndex::none) return false;
  if (id >= by_symbol_.size()) by_symbol_.resize(id + 1);
  // Symbols and ranges take turns, so that neither kind's numbers leave a large hole.
  const size_t slot = 2 * size_t{raw(symbol) & ~kFirstRangeIndex} + (is_range(symbol) ? 1 : 0);
  return remember(by_symbol_[id], slot,
                  [&] { return filter_.accepts_function(FunctionEntry(binary, symbol).name()); });
}

std::vector<TimeRange> parse_time_ranges(std::string_view text, const Features& features) {
  std::vector<TimeRange> ranges;
  if (text.find('%') != std::string_view::npos) {
    const std::string tight = without_spaces_around(text, "%/-");
    for (const std::string_view range : split(tight, ", \t"))
      ranges.push_back(parse_share_range(range, features));
  } else {
    ranges = parse_absolute_ranges(text);
  }
  if (ranges.empty()) throw bad_time(text);
  return ranges;
}

}  // namespace reperf
