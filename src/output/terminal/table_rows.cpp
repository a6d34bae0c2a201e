#include "output/terminal/table_rows.h"

#include "output/terminal/search.h"

namespace reperf {

bool is_code_at_level(const Profile& profile, const Place& place, CpuMode level) {
  return !place.is_synthetic() && profile.binary(place)->identity().mode == level;
}

bool has_labels(const Profile& profile, LabelSetId labels, const RowLabels& wanted) {
  return std::ranges::all_of(
      wanted, [&](const auto& each) { return profile.label(labels, *each.first) == each.second; });
}

TableRows::TableRows(TableOptions table)
    : options(std::move(table)),
      by_total(options.rows.children),
      first_weighing_(options.rows.keys.weighing) {
  options.rows.children = !options.shows_branch_history;
  options.rows.takes_means = true;
  options.rows.call_trees = options.prints_graphs;
  if (options.prints_graphs) options.rows.order = options.order.value_or(ChainOrder::caller);
}

ProfileOptions TableRows::profile_options(const SortKeys& keys) const {
  HistogramOptions rows = options.rows;
  rows.keys = keys;
  ProfileOptions wanted = profile_options_for(rows);
  if (options.has_details && !options.store) wanted.keys = with_threads(wanted.keys);
  wanted.grain = options.prints_graphs ? options.style.graph.grain : Grain::function;
  wanted.keeps_hits = options.has_details;
  wanted.call_chains = true;
  wanted.whole_chains = !options.shows_branch_history;
  return wanted;
}

bool TableRows::can_group_by(const SortKeys& keys) const {
  const SortKeys wanted = profile_options(keys).keys;
  const std::vector<const Key*>& kept = profile_->label_keys;
  // A store gives only what is asked for: its rows for gaps, and perhaps no frames.
  if (options.store)
    return keys.of_samples() == kept &&
           (keys.of_frames().empty() || !options.rows.keys.of_frames().empty());
  return keys.weighing == options.rows.keys.weighing &&
         std::max(Grain::function, keys.grain()) == profile_->grain &&
         std::ranges::all_of(wanted.of_samples(), [&](const Key* key) {
           return std::ranges::find(kept, key) != kept.end();
         });
}

SortKeys TableRows::keys_named(std::string_view text) const {
  SortKeys usual = options.rows.keys;
  if (options.store) return options.store->parse(text, std::move(usual));
  usual.fields.clear();
  usual.only_fields = false;
  if (!text.starts_with('+')) usual.weighing = first_weighing_;
  return parse_sort_keys(text, std::move(usual),
                         options.tracepoints ? &*options.tracepoints : nullptr);
}

std::vector<std::string_view> TableRows::key_names() const {
  if (options.store) return options.store->key_names;
  std::vector<std::string_view> names;
  for (const Key* key : all_keys()) names.push_back(key->name);
  return names;
}

void TableRows::sum(const Profile& profile) {
  profile_ = &profile;
  threads_ = std::make_unique<ThreadList>(profile);
  const EventIndex event = chosen_event.value_or(profile.main_event());
  HistogramOptions rows = options.rows;
  if (!is_side_by_side()) rows.event = event;
  rows.accepts_labels = [this](LabelSetId labels) { return is_chosen(labels); };
  if (!by_total && rows.keys.before_weight == 0 && rows.latency != LatencyUse::first) {
    rows.keys.order.insert(rows.keys.order.begin(), {.figure = Figure::overhead});
    rows.keys.before_weight = 1;
  }
  rows.keeps_empty = true;
  for (Histogram& each : build_histograms(profile, rows)) {
    if (raw(event) - raw(each.events.first) < each.events.count) histogram_ = std::move(each);
  }
  all_rows_ = std::exchange(histogram_.rows, {});
  names_.clear();
  select();
}

EventSpan TableRows::events() const {
  return {histogram_.events.first, is_side_by_side() ? histogram_.events.count : 1};
}

std::vector<const Key*> TableRows::keys_at(size_t depth) const {
  std::vector<const Key*> keys;
  if (options.rows.hierarchy) {
    for (const auto& level : std::span(histogram_.level_keys).first(depth + 1))
      keys.insert(keys.end(), level.begin(), level.end());
  } else {
    std::ranges::copy_if(options.rows.keys, std::back_inserter(keys),
                         [](const Key* key) { return !key->is_summed(); });
  }
  return keys;
}

double TableRows::share_of(const Entry& entry) const {
  double share = 0;
  for (u32 member = 0; member < events().count; ++member) {
    const auto& [self, total] = histogram_.level(entry.depth).figures(*entry.row, member);
    share = std::max(share,
                     percent_of(by_total ? total : self.period, histogram_.totals[member].period));
  }
  return share;
}

std::string TableRows::binary_of(const Place& place) const {
  return place.is_synthetic() ? std::string(profile_->module_name(place))
                              : profile_->binary(place)->long_name();
}

bool TableRows::is_worth_showing(const Entry& entry) const {
  u64 samples = 0;
  for (u32 member = 0; member < events().count; ++member)
    samples += histogram_.level(entry.depth).figures(*entry.row, member).self.samples;
  const bool marks_gap = options.store && entry.row->figures.total_period == 0;
  if (samples < std::max<u64>(options.least_samples, by_total || marks_gap ? 0 : 1)) return false;
  // With keys of samples alone, the place is just any of the row's.
  if (options.hidden_level && samples == 0 &&
      is_code_at_level(*profile_, entry.row->place, *options.hidden_level))
    return false;
  return share_of(entry) >= options.style.min_percent;
}

std::vector<bool> TableRows::find_matches() {
  search_problem_.clear();
  if (pattern.empty()) return {};
  const std::vector<const Key*> keys = options.rows.keys.has(kSymbolKey)
                                           ? std::vector{&kSymbolKey}
                                           : keys_at(histogram_.upper_levels.size());
  for (const Row& row : std::span(all_rows_).subspan(names_.size())) {
    std::string& name = names_.emplace_back();
    for (const Key* key : keys) {
      const KeyValue value = key->value(*profile_, row.labels, row.place);
      name += name.empty() ? "" : " ";
      name += key->spell != nullptr ? key->field_text(value) : key->text(value);
    }
  }
  SearchResult result = search_texts(pattern, names_);
  search_problem_ = std::move(result.problem);
  return std::move(result.matches);
}

void TableRows::select() {
  // No one scrolls further, and a search looks at all.
  constexpr size_t kMostRows = 5000;
  const std::vector<bool> matches = find_matches();
  const size_t lowest = histogram_.upper_levels.size();
  const bool is_outline = options.rows.hierarchy;
  const size_t count = is_outline ? histogram_.outline.size() : all_rows_.size();
  histogram_.rows.clear();
  entries_.clear();
  // Under a search or a zoom, these are shown only once a row below them is.
  std::vector<Entry> waiting;
  for (u32 at = 0; at < count && histogram_.rows.size() < kMostRows; ++at) {
    const auto [depth, index] = is_outline ? histogram_.outline[at] : OutlineRow{0, at};
    const Entry entry{depth < lowest ? &histogram_.level(depth).rows[index] : &all_rows_[index],
                      depth};
    while (!waiting.empty() && waiting.back().depth >= entry.depth) waiting.pop_back();
    if (!is_worth_showing(entry)) continue;
    if (depth < lowest) {
      (pattern.empty() && !binary ? entries_ : waiting).push_back(entry);
    } else if ((pattern.empty() || matches[index]) &&
               (!binary || binary_of(entry.row->place) == *binary)) {
      entries_.insert(entries_.end(), waiting.begin(), waiting.end());
      waiting.clear();
      entries_.push_back(entry);
      histogram_.rows.push_back(*entry.row);
    }
  }
}

}  // namespace reperf
