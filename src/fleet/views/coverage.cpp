#include "fleet/views/coverage.h"

#include <algorithm>
#include <cmath>

namespace reperf {
namespace {

/// The longest that may be missing without being a gap: at the start, between spans, at the end.
struct GapAllowance {
  Millis first;
  Millis between;
  Millis last;
};

GapAllowance allowance_for(Millis interval, bool ends_now) {
  const Millis jitter = std::min(Millis(1000), interval / 2);
  return {interval - Millis(1), jitter, (ends_now ? 2 : 1) * interval - Millis(1)};
}

/// The spans are in the order of their starts.
std::vector<UtcSpan> gaps_between(const std::vector<UtcSpan>& spans, UtcSpan range,
                                  const GapAllowance& allowed) {
  if (spans.empty()) return {range};
  std::vector<UtcSpan> gaps;
  UtcTime reached = range.from;
  for (const UtcSpan& span : spans) {
    if (span.from - reached > (&span == spans.data() ? allowed.first : allowed.between))
      gaps.push_back({reached, span.from});
    reached = std::max(reached, span.to);
  }
  if (range.to - reached > allowed.last) gaps.push_back({reached, range.to});
  return gaps;
}

}  // namespace

Periods::Periods(UtcSpan span, Millis each)
    : first(span.from - span.from.time_since_epoch() % each),
      length(each),
      count(static_cast<size_t>((span.to - Millis(1) - first) / each) + 1) {}

size_t Periods::index_of(UtcTime time) const {
  return std::min(count - 1, static_cast<size_t>(std::max<i64>(0, (time - first) / length)));
}

Millis total_length(const std::vector<UtcSpan>& spans) {
  Millis sum{};
  for (const UtcSpan& span : spans) sum += span.to - span.from;
  return sum;
}

double percent_watched(Millis watched, Millis length, size_t hosts) {
  return std::min(100.0,
                  100 * seconds_in(watched) / (seconds_in(length) * static_cast<double>(hosts)));
}

Coverage::Coverage(std::vector<HostCoverage> of_hosts, const StoreSelection& selection,
                   UtcTime now) {
  std::vector<UtcSpan> all;
  for (const HostCoverage& host : of_hosts)
    all.insert(all.end(), host.watched.begin(), host.watched.end());
  std::ranges::sort(all, {}, &UtcSpan::from);
  const UtcTime first = all.empty() ? now : all[0].from;
  const UtcTime last = all.empty() ? now : std::ranges::max(all, {}, &UtcSpan::to).to;
  // What has not happened yet is not missing.
  const UtcTime latest = std::max(now, last);
  range.from = selection.since.value_or(first);
  range.to = std::min(latest, selection.until.value_or(selection.since ? latest : last));
  range.to = std::max(range.to, range.from + Millis(1));

  const auto mean_length = [](Millis sum, u64 count) {
    return std::max(Millis(1), sum / static_cast<i64>(std::max<u64>(1, count)));
  };
  const bool ends_now = range.to == now;
  u64 intervals = 0;
  for (HostCoverage& each : of_hosts) {
    Host& host = hosts.emplace_back();
    host.name = printable(each.host);
    host.spans = std::move(each.watched);
    host.watched = total_length(host.spans);
    host.gaps = gaps_between(host.spans, range,
                             allowance_for(mean_length(host.watched, each.intervals), ends_now));
    watched += host.watched;
    intervals += each.intervals;
  }
  std::ranges::sort(hosts, {}, &Host::name);
  interval = mean_length(watched, intervals);
  common_gaps = gaps_between(all, range, allowance_for(interval, ends_now));
}

double Coverage::percent() const {
  return percent_watched(watched, range.to - range.from, hosts.size());
}

Periods Coverage::periods(Millis length) const {
  UtcSpan starts{range.to, range.from};
  const auto include = [&](UtcTime from, UtcTime to) {
    starts = {std::min(starts.from, from), std::max(starts.to, to)};
  };
  for (const Host& host : hosts) {
    // Each span ends with an interval, which may reach into a period in which none began.
    for (const UtcSpan& span : host.spans)
      include(span.from, std::max(span.from + Millis(1), span.to - interval));
  }
  for (const UtcSpan& gap : common_gaps) include(gap.from, gap.to);
  return {starts.from < starts.to ? starts : range, length};
}

Millis Coverage::round_period(size_t most) const {
  const auto suits = [&](Millis length) {
    return length >= shortest_period() && Periods(range, length).count <= most;
  };
  for (const int seconds : {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200}) {
    if (suits(std::chrono::seconds(seconds))) return std::chrono::seconds(seconds);
  }
  Millis length = std::chrono::hours(24);
  while (!suits(length)) length *= 2;
  return length;
}

std::vector<u8> Coverage::percent_by_period(const Periods& periods) const {
  std::vector<u8> percents;
  for (const Host& host : hosts) {
    std::vector<Millis> sums(periods.count);
    for (const auto [from, to] : host.spans) {
      for (size_t at = periods.index_of(from); at < periods.count && periods.start(at) < to; ++at)
        sums[at] += std::max(
            Millis(0), std::min(to, periods.start(at + 1)) - std::max(from, periods.start(at)));
    }
    // Rounding up keeps 0 for no data at all.
    for (const Millis sum : sums)
      percents.push_back(static_cast<u8>(std::ceil(percent_watched(sum, periods.length, 1))));
  }
  return percents;
}

}  // namespace reperf
