#include "analysis/counts/stat_table.h"

#include <cmath>
#include <numeric>
#include <set>

#include "analysis/counts/stat_metrics.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// The first of a run of like PMUs' events, which stands for them all.
size_t shown_event(const EventSpecs& events, size_t event) {
  if (!events[event].continues_previous) return event;
  for (size_t earlier = event; earlier-- > 0;) {
    if (!events[earlier].continues_previous && events[earlier].name == events[event].name)
      return earlier;
  }
  return event;
}

void fill_tool_row(StatRow& row, ToolEvent tool, const StatTable& table) {
  if (tool != ToolEvent::duration && !table.command) return;
  const u64 nanos = tool == ToolEvent::duration    ? table.elapsed_nanos
                    : tool == ToolEvent::user_time ? table.command->user_nanos
                                                   : table.command->system_nanos;
  row.state = CountState::counted;
  row.value = static_cast<double>(nanos);
  row.enabled_nanos = row.running_nanos = nanos;
}

/// The mean, and the standard error as a share of it.
std::pair<double, double> mean_and_noise(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean,
          values.size() < 2 || mean == 0 ? 0 : std::sqrt(squares / (count - 1) / count) / mean};
}

i32 cluster_of(Cpu cpu, const PlaceDetails& details) {
  const std::vector<i32>& clusters = details.sharing.clusters;
  return raw(cpu) >= 0 && raw(cpu) < std::ssize(clusters) ? clusters[raw(cpu)] : -1;
}

/// A cache goes by the first of its CPUs.
i32 cache_of(Cpu cpu, const PlaceDetails& details) {
  for (const CpuCache& cache : details.sharing.caches) {
    if (cache.level == details.cache_level && contains(cache.cpus, cpu)) return raw(cache.cpus[0]);
  }
  return -1;
}

void finish(StatTable& table) {
  if (table.aggregation == Aggregation::thread) {
    std::stable_sort(table.rows.begin(), table.rows.end(), [](const StatRow& a, const StatRow& b) {
      return std::tie(a.event, b.value) < std::tie(b.event, a.value);
    });
  }
  derive_metrics(table);
}

}  // namespace

StatAggregator::Place StatAggregator::place_of_cpu(Cpu cpu, Aggregation aggregation) {
  if (aggregation == Aggregation::cpu) return {{raw(cpu)}, formatted("CPU{}", raw(cpu))};
  const auto [entry, is_new] = cpu_places_.try_emplace({cpu, aggregation});
  Place& place = entry->second;
  if (!is_new) return place;
  const CpuPlace where = locate_(cpu);
  const auto within_die = [&](std::string_view kind, i32 number) {
    return Place{{where.socket, where.die, number},
                 formatted("S{}-D{}-{}{}", where.socket, where.die, kind, number)};
  };
  switch (aggregation) {
    case Aggregation::core: place = within_die("C", where.core); break;
    case Aggregation::cluster: place = within_die("CLS", cluster_of(cpu, details_)); break;
    case Aggregation::cache:
      place = within_die(formatted("L{}-ID", details_.cache_level), cache_of(cpu, details_));
      break;
    case Aggregation::die:
      place = {{where.socket, where.die}, formatted("S{}-D{}", where.socket, where.die)};
      break;
    case Aggregation::socket: place = {{where.socket}, formatted("S{}", where.socket)}; break;
    default: place = {{where.node}, formatted("N{}", where.node)};
  }
  return place;
}

StatAggregator::CoreCpus StatAggregator::find_core_cpus(const Counts& counts) {
  CoreCpus cpus;
  for (const CellCount& cell : counts.cells) {
    if (aggregation_ == Aggregation::cpu && counts.events[cell.event].terms.per_core)
      cpus[{cell.event, place_of_cpu(cell.cpu, Aggregation::core)}].insert(
          place_of_cpu(cell.cpu, Aggregation::cpu));
  }
  return cpus;
}

std::vector<StatAggregator::Place> StatAggregator::places_of(const CellCount& cell,
                                                             const CountSnapshot& snapshot,
                                                             const CoreCpus& core_cpus) {
  if (aggregation_ == Aggregation::global) return {Place{}};
  if (aggregation_ == Aggregation::thread) {
    const auto name = snapshot.thread_names.find(cell.task.tid);
    return {Place{{raw(cell.task.tid)},
                  formatted("{}-{}", name != snapshot.thread_names.end() ? name->second : "all",
                            raw(cell.task.tid))}};
  }
  const EventSpec& event = snapshot.counts.events[cell.event];
  if (aggregation_ != Aggregation::cpu || !event.terms.per_core)
    return {place_of_cpu(cell.cpu, aggregation_)};
  const Place core = place_of_cpu(cell.cpu, Aggregation::core);
  // A metric takes all its events from the rows of one place.
  if (!details_.repeats_core_sums && !event.metric_input) return {core};
  const std::set<Place>& siblings = core_cpus.at({cell.event, core});
  return {siblings.begin(), siblings.end()};
}

void StatAggregator::assign_rows(const CountSnapshot& snapshot) {
  const Counts& counts = snapshot.counts;
  struct Members {
    std::vector<size_t> cells;
    std::set<Cpu> cpus;
  };
  std::map<std::pair<Place, size_t>, Members> rows;
  Place first_place;
  std::set<size_t> placed;
  const CoreCpus core_cpus = find_core_cpus(counts);
  for (size_t index = 0; index < counts.cells.size(); ++index) {
    const CellCount& cell = counts.cells[index];
    for (const Place& place : places_of(cell, snapshot, core_cpus)) {
      Members& members = rows[{place, shown_event(counts.events, cell.event)}];
      members.cells.push_back(index);
      members.cpus.insert(cell.cpu);
    }
    placed.insert(cell.event);
  }
  if (!rows.empty()) first_place = rows.begin()->first.first;
  for (size_t event = 0; event < counts.events.size(); ++event) {
    if (!placed.contains(event))
      rows[{first_place, shown_event(counts.events, event)}].cpus.insert(Cpu::any);
  }

  std::vector<const decltype(rows)::value_type*> order;
  order.reserve(rows.size());
  for (const auto& row : rows) order.push_back(&row);
  // perf lists CPUs and threads within each event, but events within each core, socket or node.
  if (aggregation_ == Aggregation::cpu || aggregation_ == Aggregation::thread) {
    std::stable_sort(order.begin(), order.end(), [](const auto* a, const auto* b) {
      return a->first.second < b->first.second;
    });
  }
  rows_of_cell_.resize(counts.cells.size());
  for (const auto* row : order) {
    const auto& [place, event] = row->first;
    for (const size_t cell : row->second.cells) rows_of_cell_[cell].push_back(blank_.rows.size());
    blank_.rows.push_back(
        {place.name, static_cast<u32>(row->second.cpus.size()), event,
         counts.unsupported.contains(event) ? CountState::not_supported : CountState::not_counted});
  }
}

void StatAggregator::take(const CountSnapshot& snapshot) {
  const Counts& counts = snapshot.counts;
  if (blank_.rows.empty()) assign_rows(snapshot);
  blank_.events = counts.events;
  blank_.aggregation = aggregation_;
  blank_.end_nanos = snapshot.elapsed_nanos;
  blank_.command = snapshot.command;
  blank_.is_scaled = scale_;
  blank_.follows_tasks = !counts.cells.empty() && counts.cells[0].cpu == Cpu::any;
  latest_.clear();
  for (const CellCount& cell : counts.cells) latest_.push_back(cell.count);
  has_snapshot_ = true;
}

StatTable StatAggregator::next_table(const CountSnapshot& snapshot) {
  const std::vector<CounterValue> earlier = latest_;
  const u64 start_nanos = blank_.end_nanos;
  take(snapshot);
  return table_since(earlier, start_nanos);
}

std::optional<StatTable> StatAggregator::table_since_start() const {
  if (!has_snapshot_) return std::nullopt;
  return table_since({}, 0);
}

StatTable StatAggregator::table_since(const std::vector<CounterValue>& earlier,
                                      u64 start_nanos) const {
  StatTable table = blank_;
  table.elapsed_nanos = table.end_nanos - start_nanos;

  // All three numbers are differenced before any is scaled.
  std::vector<u64> sums(table.rows.size());
  for (size_t cell = 0; cell < latest_.size(); ++cell) {
    const CounterValue& now = latest_[cell];
    const CounterValue before = cell < earlier.size() ? earlier[cell] : CounterValue{};
    for (const size_t index : rows_of_cell_[cell]) {
      StatRow& row = table.rows[index];
      sums[index] += now.value - before.value;
      row.enabled_nanos += std::max(now.enabled, before.enabled) - before.enabled;
      row.running_nanos += now.running - before.running;
    }
  }
  for (size_t index = 0; index < table.rows.size(); ++index) {
    StatRow& row = table.rows[index];
    const EventSpec& event = table.events[row.event];
    row.enabled_nanos = std::max(row.enabled_nanos, row.running_nanos);
    if (event.tool != ToolEvent::none) fill_tool_row(row, event.tool, table);
    if (event.tool != ToolEvent::none || row.running_nanos == 0) continue;
    row.state = CountState::counted;
    row.value = static_cast<double>(sums[index]);
    if (scale_ && row.running_nanos < row.enabled_nanos) {
      row.value = std::floor(row.value * static_cast<double>(row.enabled_nanos) /
                             static_cast<double>(row.running_nanos));
    }
    row.value *= event.scale;
  }
  finish(table);
  return table;
}

void CountSum::add(const StatRow& row) {
  const bool was_scaled = table_.is_scaled && row.running_nanos < row.enabled_nanos;
  seen_ += was_scaled ? row.value * static_cast<double>(row.running_nanos) /
                            static_cast<double>(row.enabled_nanos)
                      : row.value;
  longest_enabled_ = std::max(longest_enabled_, row.enabled_nanos);
  if (!sum_) {
    sum_ = row;
    return;
  }
  spans_kinds_ = spans_kinds_ || table_.events[row.event].name != table_.events[sum_->event].name;
  sum_->value += row.value;
  sum_->cpus += row.cpus;
  sum_->enabled_nanos += row.enabled_nanos;
  sum_->running_nanos += row.running_nanos;
  sum_->state = std::min(sum_->state, row.state);
  sum_->noise = std::max(sum_->noise, row.noise);
}

StatRow CountSum::total() const {
  StatRow total = sum_.value_or(StatRow{});
  if (!spans_kinds_ || !table_.follows_tasks) return total;
  // A task's event is enabled on every kind of core, but runs on one at a time. Each row is scaled
  // up to the whole time, so their sum would count the task twice.
  total.enabled_nanos = std::max(longest_enabled_, total.running_nanos);
  total.value = seen_;
  if (table_.is_scaled && total.running_nanos > 0) {
    total.value *=
        static_cast<double>(total.enabled_nanos) / static_cast<double>(total.running_nanos);
  }
  return total;
}

StatTable average_runs(const std::vector<StatTable>& runs) {
  StatTable mean = runs.back();
  mean.runs = runs.size();
  std::vector<double> elapsed;
  std::map<std::pair<size_t, std::string>, std::vector<const StatRow*>> alike;
  for (const StatTable& run : runs) {
    elapsed.push_back(static_cast<double>(run.elapsed_nanos));
    mean.run_nanos.push_back(run.elapsed_nanos);
    for (const StatRow& row : run.rows) alike[{row.event, row.place}].push_back(&row);
  }
  const auto [mean_elapsed, elapsed_noise] = mean_and_noise(elapsed);
  mean.elapsed_nanos = std::llround(mean_elapsed);
  mean.elapsed_noise = elapsed_noise;

  for (StatRow& row : mean.rows) {
    const std::vector<const StatRow*>& versions = alike[{row.event, row.place}];
    std::vector<double> values;
    row.enabled_nanos = row.running_nanos = 0;
    for (const StatRow* version : versions) {
      if (version->state == CountState::counted) values.push_back(version->value);
      row.enabled_nanos += version->enabled_nanos;
      row.running_nanos += version->running_nanos;
    }
    row.enabled_nanos /= versions.size();
    row.running_nanos /= versions.size();
    if (values.empty()) continue;
    row.state = CountState::counted;
    std::tie(row.value, row.noise) = mean_and_noise(values);
  }
  finish(mean);
  return mean;
}

}  // namespace reperf
