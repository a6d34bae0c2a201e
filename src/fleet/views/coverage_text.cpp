#include "fleet/views/coverage_text.h"

#include "base/local_time.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr size_t kMostHostsNamed = 5;
constexpr size_t kMostGapsNamed = 3;

std::string span_text(UtcSpan span) {
  return formatted("{} to {}", iso_time_text(span.from), iso_time_text(span.to));
}

/// The longest, in the order of time.
std::string gaps_text(std::vector<UtcSpan> gaps) {
  const size_t count = gaps.size();
  std::ranges::stable_sort(gaps, std::greater(), [](UtcSpan gap) { return gap.to - gap.from; });
  gaps.resize(std::min(count, kMostGapsNamed));
  std::ranges::sort(gaps, {}, &UtcSpan::from);
  std::vector<std::string> parts;
  parts.reserve(gaps.size() + 1);
  for (const UtcSpan& gap : gaps)
    parts.push_back(formatted("{} ({})", span_text(gap), length_text(gap.to - gap.from)));
  if (count > gaps.size()) parts.push_back(formatted("and {} more", count - gaps.size()));
  return join(parts, ", ");
}

/// Those that say more than the gaps of all hosts do.
std::vector<UtcSpan> own_gaps(const Coverage::Host& host, const Coverage& coverage) {
  std::vector<UtcSpan> gaps = host.gaps;
  const std::vector<UtcSpan>& common = coverage.common_gaps;
  std::erase_if(gaps, [&](UtcSpan gap) {
    const auto inner = std::ranges::lower_bound(common, gap.from, {}, &UtcSpan::from);
    return inner != common.end() &&
           std::max(inner->from - gap.from, gap.to - inner->to) < coverage.interval &&
           inner->to <= gap.to;
  });
  return gaps;
}

void write_spans_json(JsonWriter& json, const std::vector<UtcSpan>& spans) {
  json.array([&] {
    for (const UtcSpan& span : spans) {
      json.object([&] {
        json.key("from").value(iso_time_text(span.from));
        json.key("until").value(iso_time_text(span.to));
      });
    }
  });
}

}  // namespace

std::string length_text(Millis length) {
  const i64 seconds = std::chrono::round<std::chrono::seconds>(length).count();
  const auto two_units = [](i64 large, char unit, i64 small, char next) {
    return small == 0 ? formatted("{}{}", large, unit)
                      : formatted("{}{} {}{}", large, unit, small, next);
  };
  if (seconds >= 86400) return two_units(seconds / 86400, 'd', seconds / 3600 % 24, 'h');
  if (seconds >= 3600) return two_units(seconds / 3600, 'h', seconds / 60 % 60, 'm');
  if (seconds >= 60) return two_units(seconds / 60, 'm', seconds % 60, 's');
  return formatted("{:.2g}s", seconds_in(length));
}

std::string range_text(UtcSpan range) {
  const auto local = [](UtcTime time, const char* pattern) {
    return local_time_text(static_cast<std::time_t>(time.time_since_epoch().count() / 1000),
                           pattern);
  };
  if (local(range.from, "%z") + local(range.to, "%z") == "+0000+0000") return span_text(range);
  constexpr const char* kPattern = "%F %T %Z";
  return formatted("{} ({} to {})", span_text(range), local(range.from, kPattern),
                   local(range.to, kPattern));
}

std::string hosts_text(const Coverage& coverage) {
  const size_t count = coverage.hosts.size();
  return formatted("{}, watched {:.1f}% of the time",
                   count == 1 ? "host " + coverage.hosts[0].name : counted(count, "host"),
                   coverage.percent());
}

bool is_cpu_time(const ProfileEvent& event) {
  return event.unit == WeightUnit::nanoseconds &&
         (event.name.starts_with("cpu-clock") || event.name.starts_with("task-clock"));
}

std::string event_totals_text(const Profile& profile, double divisor) {
  std::vector<std::string> parts;
  bool has_cpu_time = false;
  for (const ProfileEvent& event : profile.events) {
    const double total = static_cast<double>(event.total.period) / divisor;
    const bool is_cpu = is_cpu_time(event) && !std::exchange(has_cpu_time, true);
    parts.push_back(event.unit == WeightUnit::count
                        ? formatted("{:.{}f} {}", total, divisor == 1 ? 0 : 3, event.name)
                        : formatted("{:.3f} {}", total / kNanosPerSecond,
                                    is_cpu ? "CPU seconds" : "seconds of " + event.name));
  }
  return parts.empty() ? "no samples" : join(parts, ", ");
}

std::vector<std::string> gap_lines(const Coverage& coverage) {
  std::vector<std::string> lines;
  if (!coverage.common_gaps.empty()) {
    lines.push_back(formatted("{}: {}",
                              coverage.hosts.size() > 1 ? "all hosts" : coverage.hosts[0].name,
                              gaps_text(coverage.common_gaps)));
  }
  std::vector<std::string_view> absent;
  std::vector<std::pair<Millis, const Coverage::Host*>> partial;
  for (const Coverage::Host& host : coverage.hosts) {
    if (host.spans.empty()) {
      absent.push_back(host.name);
    } else if (const auto gaps = own_gaps(host, coverage); !gaps.empty()) {
      partial.emplace_back(total_length(gaps), &host);
    }
  }
  if (const size_t count = absent.size(); count > 0) {
    absent.resize(std::min(count, kMostHostsNamed));
    lines.push_back(
        formatted("{}{}: all the time", join(absent, ", "),
                  count > absent.size() ? formatted(" and {} more", count - absent.size()) : ""));
  }
  std::ranges::stable_sort(partial, std::greater(), [](const auto& each) { return each.first; });
  const size_t named = std::min(partial.size(), kMostHostsNamed);
  for (const auto& [missing, host] : std::span(partial).first(named))
    lines.push_back(formatted("{}: {}", host->name, gaps_text(own_gaps(*host, coverage))));
  if (partial.size() > named)
    lines.push_back(formatted("and {}; 'reperf fleet report --json' lists every gap",
                              counted(partial.size() - named, "more host")));
  return lines;
}

void write_coverage_json(JsonWriter& json, const Coverage& coverage, const Profile& profile) {
  json.key("from").value(iso_time_text(coverage.range.from));
  json.key("until").value(iso_time_text(coverage.range.to));
  const auto cpu = std::ranges::find_if(profile.events, is_cpu_time);
  json.key("cpu_seconds");
  cpu != profile.events.end() ? json.value(static_cast<double>(cpu->total.period) / kNanosPerSecond)
                              : json.verbatim("null");
  json.key("watched_seconds").value(seconds_in(coverage.watched));
  json.key("watched_percent").value(coverage.percent());
  write_spans_json(json.key("gaps"), coverage.common_gaps);
  json.key("hosts").array([&] {
    for (const Coverage::Host& host : coverage.hosts) {
      json.object([&] {
        json.key("host").value(host.name);
        json.key("watched_seconds").value(seconds_in(host.watched));
        write_spans_json(json.key("gaps"), host.gaps);
      });
    }
  });
}

}  // namespace reperf
