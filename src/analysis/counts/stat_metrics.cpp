#include "analysis/counts/stat_metrics.h"

#include <array>

#include "base/strings/formatted.h"

namespace reperf {
namespace {

struct EventCode {
  u32 type;
  u64 config;
};

constexpr EventCode hardware(u64 config) { return {PERF_TYPE_HARDWARE, config}; }
constexpr EventCode cache_reads(u64 cache) { return {PERF_TYPE_HW_CACHE, cache}; }
constexpr EventCode cache_misses(u64 cache) {
  return {PERF_TYPE_HW_CACHE, cache | u64{PERF_COUNT_HW_CACHE_RESULT_MISS} << 16};
}

constexpr EventCode kCycles = hardware(PERF_COUNT_HW_CPU_CYCLES);
constexpr EventCode kInstructions = hardware(PERF_COUNT_HW_INSTRUCTIONS);
constexpr EventCode kFrontendStalls = hardware(PERF_COUNT_HW_STALLED_CYCLES_FRONTEND);
constexpr EventCode kBackendStalls = hardware(PERF_COUNT_HW_STALLED_CYCLES_BACKEND);

/// One event as a percentage of another.
struct Share {
  EventCode part;
  EventCode whole;
  std::string_view unit;
};

constexpr auto kShares = std::to_array<Share>({
    {hardware(PERF_COUNT_HW_BRANCH_MISSES), hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
     "of all branches"},
    {kFrontendStalls, kCycles, "frontend cycles idle"},
    {kBackendStalls, kCycles, "backend cycles idle"},
    {cache_misses(PERF_COUNT_HW_CACHE_L1D), cache_reads(PERF_COUNT_HW_CACHE_L1D),
     "of all L1-dcache accesses"},
    {cache_misses(PERF_COUNT_HW_CACHE_L1I), cache_reads(PERF_COUNT_HW_CACHE_L1I),
     "of all L1-icache accesses"},
    {cache_misses(PERF_COUNT_HW_CACHE_LL), cache_reads(PERF_COUNT_HW_CACHE_LL),
     "of all LL-cache accesses"},
    {cache_misses(PERF_COUNT_HW_CACHE_DTLB), cache_reads(PERF_COUNT_HW_CACHE_DTLB),
     "of all dTLB cache accesses"},
    {cache_misses(PERF_COUNT_HW_CACHE_ITLB), cache_reads(PERF_COUNT_HW_CACHE_ITLB),
     "of all iTLB cache accesses"},
});

/// Intel's topdown-* events, in the order of their configs. Those of level 2 are a part of one of
/// the first four, and also give the rest of it.
struct TopDownShare {
  std::string_view name;
  size_t whole = 0;
  std::string_view rest;
};

constexpr size_t kSharesOfLevelOne = 4;
constexpr auto kTopDownShares = std::to_array<TopDownShare>({
    {"Retiring"},
    {"Bad Speculation"},
    {"Frontend Bound"},
    {"Backend Bound"},
    {"Heavy Operations", 0, "Light Operations"},
    {"Branch Mispredict", 1, "Machine Clears"},
    {"Fetch Latency", 2, "Fetch Bandwidth"},
    {"Memory Bound", 3, "Core Bound"},
});

/// Its position in kTopDownShares. A recording does not hold EventSpec::role.
std::optional<size_t> top_down_share(const EventSpec& event) {
  const u64 index = (event.attr.config - kFirstTopDownConfig) >> 8;
  const bool is_share = event.attr.type == PERF_TYPE_RAW && (event.attr.config & 0xff) == 0 &&
                        index < kTopDownShares.size() &&
                        event.name.find("topdown-") != std::string::npos;
  return is_share ? std::optional(index) : std::nullopt;
}

/// On a hybrid machine, the upper half of the config names the kind of core.
bool is(const EventAttr& attr, EventCode code) {
  return attr.type == code.type && (attr.config & PERF_HW_EVENT_MASK) == code.config;
}

/// Counts can be compared only if they were taken under the same conditions.
auto conditions(const EventAttr& attr) {
  using enum AttrFlag;
  return std::tuple(attr.config >> PERF_PMU_TYPE_SHIFT, attr.has(exclude_user),
                    attr.has(exclude_kernel), attr.has(exclude_hv), attr.has(exclude_host),
                    attr.has(exclude_idle));
}

/// The counted rows for one place and cgroup.
class Neighbours {
 public:
  Neighbours(const StatTable& table, const std::vector<StatRow*>& rows)
      : table_(table), rows_(rows) {}

  [[nodiscard]] std::vector<RowMetric> metrics_for(const StatRow& row) const {
    const EventAttr& attr = table_.events[row.event].attr;
    if (const auto share = top_down_share(table_.events[row.event])) return top_down(row, *share);
    if (attr.is_clock())
      return ratio(row.value * kNanosPerMilli, static_cast<double>(table_.elapsed_nanos),
                   {0, "CPUs utilized"});
    if (is(attr, kCycles)) return ratio(row.value, clock_nanos(), {0, "GHz"});
    if (is(attr, kInstructions)) {
      std::vector<RowMetric> metrics =
          ratio(row.value, value_of(kCycles, attr), {0, " insn per cycle", 2});
      const double stalls =
          std::max(value_of(kFrontendStalls, attr), value_of(kBackendStalls, attr));
      if (stalls > 0 && row.value > 0)
        metrics.push_back({stalls / row.value, " stalled cycles per insn", 2});
      return metrics;
    }
    if (is(attr, hardware(PERF_COUNT_HW_CACHE_MISSES))) {
      return ratio(100 * row.value, value_of(hardware(PERF_COUNT_HW_CACHE_REFERENCES), attr),
                   {0, "% of all cache refs"});
    }
    for (const Share& share : kShares) {
      if (is(attr, share.part))
        return ratio(100 * row.value, value_of(share.whole, attr),
                     {0, std::string(share.unit), 2, true});
    }
    return rate(row.value);
  }

 private:
  static std::vector<RowMetric> ratio(double dividend, double divisor, RowMetric metric) {
    if (divisor <= 0) return {};
    metric.value = dividend / divisor;
    return {metric};
  }

  /// Of the sum of level 1, which rounding in the core keeps from equalling `slots`.
  [[nodiscard]] std::vector<RowMetric> top_down(const StatRow& row, size_t index) const {
    std::array<double, kSharesOfLevelOne> counts{};
    double total = 0;
    for (size_t each = 0; each < counts.size(); ++each) {
      const auto found = std::find_if(rows_.begin(), rows_.end(), [&](const StatRow* other) {
        const EventSpec& event = table_.events[other->event];
        return top_down_share(event) == each &&
               conditions(event.attr) == conditions(table_.events[row.event].attr);
      });
      if (found == rows_.end()) return {};
      total += counts[each] = (*found)->value;
    }
    const TopDownShare& share = kTopDownShares[index];
    std::vector<RowMetric> metrics =
        ratio(100 * row.value, total, {0, std::string(share.name), 1, true});
    if (!metrics.empty() && !share.rest.empty()) {
      metrics.push_back({100 * std::max(counts[share.whole] - row.value, 0.0) / total,
                         std::string(share.rest), 1, true});
    }
    return metrics;
  }

  [[nodiscard]] std::vector<RowMetric> rate(double count) const {
    std::vector<RowMetric> metrics = ratio(count * kNanosPerSecond, clock_nanos(), {0, "/sec"});
    for (const char prefix : {'K', 'M', 'G'}) {
      if (metrics.empty() || metrics[0].value <= 1000) break;
      metrics[0] = {metrics[0].value / 1000, formatted("{}/sec", prefix)};
    }
    return metrics;
  }

  [[nodiscard]] double clock_nanos() const {
    for (const StatRow* row : rows_) {
      if (table_.events[row->event].attr.is_clock()) return row->value * kNanosPerMilli;
    }
    return 0;
  }

  [[nodiscard]] double value_of(EventCode code, const EventAttr& like) const {
    for (const StatRow* row : rows_) {
      const EventAttr& attr = table_.events[row->event].attr;
      if (is(attr, code) && conditions(attr) == conditions(like)) return row->value;
    }
    return 0;
  }

  const StatTable& table_;
  const std::vector<StatRow*>& rows_;
};

}  // namespace

void derive_metrics(StatTable& table) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<StatRow*>> groups;
  for (StatRow& row : table.rows) {
    if (row.state == CountState::counted)
      groups[{row.place, table.events[row.event].cgroup}].push_back(&row);
  }
  for (const auto& [key, rows] : groups) {
    const Neighbours neighbours(table, rows);
    for (StatRow* row : rows) {
      if (!table.events[row->event].metric_input) row->metrics = neighbours.metrics_for(*row);
    }
  }
}

}  // namespace reperf
