#include "fleet/views/watched_rows.h"

#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "fleet/query/store_keys.h"
#include "fleet/views/coverage_text.h"

namespace reperf {
namespace {

constexpr size_t kMostWatchedCells = 2'000'000;

/// A level of a hierarchy has only its own keys and those above it.
bool level_has(const Histogram& table, const Histogram& level, const Key& key) {
  for (size_t depth = 0; depth < table.level_keys.size(); ++depth) {
    if (std::ranges::count(table.level_keys[depth], &key) > 0) return true;
    if (&table.level(depth) == &level) return false;
  }
  return true;
}

}  // namespace

WatchedRows::WatchedRows(const Coverage& coverage, const SortKeys& keys)
    : coverage_(coverage), by_host_(keys.has(kHostKey)) {
  if (keys.has(kUtcTimeKey))
    periods_ = coverage.periods(Millis(keys.time_quantum / kNanosPerMilli));
  const size_t count = (by_host_ ? coverage.hosts.size() : 1) * period_count();
  if (count > kMostWatchedCells)
    throw Error(formatted("these hosts and periods make {} rows, and {} is the most", count,
                          kMostWatchedCells),
                "Give a longer --time-quantum, or select less with --since, --until or --where.");
  cells_.resize(count);
  of_periods_.resize(period_count());
  for (size_t host = 0; host < coverage.hosts.size(); ++host) {
    for (const UtcSpan& span : coverage.hosts[host].spans) {
      const size_t period = periods_ ? periods_->index_of(span.from) : 0;
      cells_[(by_host_ ? host : 0) * period_count() + period] += span.to - span.from;
      of_periods_[period] += span.to - span.from;
    }
  }
}

size_t WatchedRows::host_in(const Profile& profile, LabelSetId labels) const {
  if (!by_host_) return 0;
  const auto& hosts = coverage_.hosts;
  const auto host = std::ranges::lower_bound(hosts, profile.label(labels, kHostKey).text, {},
                                             &Coverage::Host::name);
  return std::min(hosts.size() - 1, static_cast<size_t>(host - hosts.begin()));
}

size_t WatchedRows::period_in(const Profile& profile, LabelSetId labels) const {
  if (!periods_) return 0;
  const std::chrono::nanoseconds time(profile.label(labels, kUtcTimeKey).number);
  return periods_->index_of(UtcTime(std::chrono::floor<Millis>(time)));
}

LabelSet WatchedRows::labels_of(const Profile& profile, size_t cell) const {
  LabelSet labels;
  for (const Key* key : profile.label_keys) {
    Label& label = labels.emplace_back();
    if (key == &kHostKey) label.text = coverage_.hosts[cell / period_count()].name;
    if (key != &kUtcTimeKey || !periods_) continue;
    const UtcTime start = periods_->start(cell % period_count());
    label = {static_cast<i64>(unix_nanos_of(start)), iso_time_text(start)};
  }
  return labels;
}

void WatchedRows::add_empty_rows(Profile& profile) const {
  if (!by_host_ && !periods_) return;
  std::vector<size_t> cell_of_labels;
  for (u32 labels = 0; labels < profile.label_sets.size(); ++labels) {
    cell_of_labels.push_back(host_in(profile, LabelSetId{labels}) * period_count() +
                             period_in(profile, LabelSetId{labels}));
  }
  std::vector<std::vector<bool>> has_stacks(profile.events.size(),
                                            std::vector<bool>(cells_.size()));
  for (const Stack& stack : profile.stacks)
    has_stacks[raw(stack.origin.event)][cell_of_labels[raw(stack.origin.labels)]] = true;

  const auto first_frame = static_cast<u32>(profile.frames.size());
  for (const char* name : {"[no data]", "[no samples]"}) {
    profile.frames.push_back(PlaceId{static_cast<u32>(profile.places.size())});
    profile.places.push_back(profile.synthetic_place({name, name}));
  }
  for (u32 event = 0; event < profile.events.size(); ++event) {
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      if (has_stacks[event][cell]) continue;
      const u32 frame = first_frame + (cells_[cell] > Millis(0) ? 1 : 0);
      const LabelSetId labels{static_cast<u32>(profile.label_sets.size())};
      profile.label_sets.push_back(labels_of(profile, cell));
      profile.stacks.push_back({{EventIndex{event}, labels, profile.frames[frame]}, frame, 1, {}});
    }
  }
  sort_labels(profile);
}

WatchedRows::Watched WatchedRows::of_row(const Profile& profile, const Histogram& table,
                                         const Histogram& level, const Row& row) const {
  const bool of_host = by_host_ && level_has(table, level, kHostKey);
  const bool of_period = periods_ && level_has(table, level, kUtcTimeKey);
  const size_t host = host_in(profile, row.labels);
  const size_t period = period_in(profile, row.labels);
  const Millis time =
      of_host ? (of_period ? cells_[host * period_count() + period] : coverage_.hosts[host].watched)
              : (of_period ? of_periods_[period] : coverage_.watched);
  const Millis length =
      periods_ && of_period ? periods_->length : coverage_.range.to - coverage_.range.from;
  return {time, percent_watched(time, length, of_host ? 1 : coverage_.hosts.size())};
}

std::vector<AddedFigure> WatchedRows::figures(const Profile& profile, const Histogram& table,
                                              bool children) const {
  const ProfileEvent& event = profile.event(table.events.first);
  const bool is_time = event.unit == WeightUnit::nanoseconds;
  const double unit = is_time ? kNanosPerSecond : 1;
  const auto watched = [this, &profile, &table](const Histogram& level, const Row& row) {
    return of_row(profile, table, level, row);
  };
  const auto amount = [=](Figure figure, bool per_second) {
    return [=](const Histogram& level, const Row& row) -> std::optional<double> {
      const u64 period = level.amount(figure, row, 0);
      if (period > 0 && !per_second) return static_cast<double>(period) / unit;
      const double seconds = seconds_in(watched(level, row).time);
      if (seconds <= 0) return std::nullopt;
      return static_cast<double>(period) / unit / seconds;
    };
  };

  std::vector<AddedFigure> added;
  const int decimals = is_time ? 3 : 0;
  if (children)
    added.push_back({is_time ? "Total (s)" : "Total count", is_time ? "children_seconds" : "",
                     amount(Figure::children, false), decimals});
  added.push_back({is_time ? "Seconds" : "Count", is_time ? "seconds" : "",
                   amount(Figure::period, false), decimals});
  if (!by_host_ && !periods_) return added;
  added.push_back({is_cpu_time(event) ? "CPUs" : "Per second", "per_watched_second",
                   amount(Figure::period, true), 3});
  added.push_back({"Watched", "watched_percent",
                   [=](const Histogram& level, const Row& row) {
                     return std::optional(watched(level, row).percent);
                   },
                   1, "%"});
  return added;
}

}  // namespace reperf
