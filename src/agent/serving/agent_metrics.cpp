#include "agent/serving/agent_metrics.h"

#include "agent/server_names.h"
#include "format/records/samples/wall_samples.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

constexpr std::array<std::string_view, 4> kOwnerLabels{"unit", "container", "pod", "vm"};
/// Further owners share one series, whose unit is `kOtherOwners`.
constexpr size_t kMostOwners = 1000;
constexpr std::string_view kOtherOwners = "[other]";
constexpr std::chrono::minutes kOwnerMemory{15};

std::string_view value_of_label(const NamedLabels& labels, std::string_view name) {
  for (const auto& [key, value] : labels) {
    if (key == name) return value;
  }
  return {};
}

/// The first that measures time on a CPU.
std::optional<EventIndex> clock_among(const std::vector<ProfileEvent>& events) {
  const std::vector<ProfileEvent> named = events_for_servers(events);
  for (u32 event = 0; event < named.size(); ++event) {
    if (named[event].is_wall_clock || named[event].name == kCpuProfileType)
      return EventIndex{event};
  }
  return std::nullopt;
}

std::string delivery_metrics(const std::vector<DeliveryCounts>& deliveries) {
  using enum ColumnType;
  Table table({{"destination", text},
               {"sent_profiles_total", count, "Profiles that the destination has taken."},
               {"failed_attempts_total", count, "Attempts to send a profile that failed."},
               {"dropped_profiles_total", count, "Profiles that will never arrive."},
               {"waiting_profiles", real, "Profiles in the spool."},
               {"waiting_bytes", real, "Their size."}});
  for (const DeliveryCounts& counts : deliveries) {
    table.add_row({counts.address, counts.sent, counts.failed_attempts, counts.dropped,
                   static_cast<double>(counts.waiting), static_cast<double>(counts.waiting_bytes)});
  }
  return table_metrics(table, "reperf_agent");
}

}  // namespace

void AgentMetrics::add(const IntervalProfile& interval) {
  ++intervals_;
  lost_ += interval.profile.losses.samples;
  for (const Stack& stack : interval.profile.stacks) samples_ += stack.weight.samples;
  watched_ += interval.length;
  add_cpu_time(interval.profile);
  std::erase_if(cpu_times_, [&](const auto& entry) {
    return watched_ - entry.second.last_seen > kOwnerMemory;
  });
}

void AgentMetrics::add_cpu_time(const Profile& profile) {
  const std::optional<EventIndex> clock = clock_among(profile.events);
  const std::vector<NamedLabels> labels = row_labels(profile);
  std::vector<u64> nanos(labels.size());
  for (const Stack& stack : profile.stacks) {
    if (stack.origin.event == clock) nanos[raw(stack.origin.labels)] += stack.weight.period;
  }
  for (size_t set = 0; set < labels.size(); ++set) {
    const std::string_view state = value_of_label(labels[set], "state");
    if (nanos[set] == 0 || (!state.empty() && state != state_name(ThreadState::running))) continue;
    Owner owner;
    for (size_t at = 0; at < owner.size(); ++at)
      owner[at] = value_of_label(labels[set], kOwnerLabels[at]);
    if (cpu_times_.size() >= kMostOwners && !cpu_times_.contains(owner)) {
      owner = {};
      owner[0] = kOtherOwners;
    }
    CpuTime& time = cpu_times_[owner];
    time.nanos += nanos[set];
    time.last_seen = watched_;
  }
}

std::string AgentMetrics::text(const std::vector<DeliveryCounts>& deliveries) const {
  Table health({{"intervals_total", ColumnType::count, "Intervals that have ended."},
                {"samples_total", ColumnType::count, "Samples in those intervals."},
                {"lost_samples_total", ColumnType::count, "Samples that the kernel dropped."}});
  health.add_row({intervals_, samples_, lost_});

  std::vector<TableColumn> columns;
  columns.reserve(kOwnerLabels.size() + 1);
  for (const std::string_view label : kOwnerLabels) columns.push_back({std::string(label)});
  columns.push_back({"seconds_total", ColumnType::nanoseconds, "Time on a CPU, by its samples."});
  Table cpu(std::move(columns));
  for (const auto& [owner, time] : cpu_times_) {
    TableRow row(owner.begin(), owner.end());
    row.emplace_back(time.nanos);
    cpu.add_row(std::move(row));
  }
  return table_metrics(health, "reperf_agent") + delivery_metrics(deliveries) +
         table_metrics(cpu, "reperf_cpu");
}

}  // namespace reperf
