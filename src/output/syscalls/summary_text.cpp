#include "output/syscalls/summary_text.h"

#include "base/strings/formatted.h"
#include "output/text/json.h"
#include "output/text/numbers.h"

namespace reperf {
namespace {

constexpr auto kCallPercentiles = std::to_array<std::pair<std::string_view, double>>(
    {{"p50_ns", 50}, {"p99_ns", 99}, {"p999_ns", 99.9}});

/// Each line over perf's columns, and over the percentiles.
constexpr auto kCallHeadings = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"   syscall            calls  errors  total       min       avg       max       stddev",
      "       p50       p99     p99.9"},
     {"                                     (msec)    (msec)    (msec)    (msec)        (%)",
      "     (msec)    (msec)    (msec)"},
     {"   --------------- --------  ------ -------- --------- --------- ---------     ------",
      " --------- --------- ---------"}});

std::string call_row_text(const CallStatistics& row, CallSummaryStyle style) {
  const Durations& times = row.durations;
  std::string text =
      formatted("   {:<15} {:>8} {:>6} {:>9.3f} {:>9.3f} {:>9.3f} {:>9.3f} {:>9.2f}%", row.name,
                row.calls, row.errors, in_millis(times.total()), in_millis(times.min()),
                in_millis(times.mean()), in_millis(times.max()), times.relative_error());
  for (const auto& [name, percent] : kCallPercentiles) {
    if (style.percentiles) text += formatted(" {:>9.3f}", in_millis(times.percentile(percent)));
  }
  text += '\n';
  for (const auto& [error, count] : row.failures) {
    if (style.lists_errors) text += formatted("\t\t\t\t{}: {}\n", errno_name(error), count);
  }
  return text;
}

std::string activity_text(const ThreadActivity& activity) {
  std::string text;
  if (activity.major_faults > 0) text += formatted(", {} majfaults", activity.major_faults);
  if (activity.minor_faults > 0) text += formatted(", {} minfaults", activity.minor_faults);
  if (activity.run_nanos > 0) text += formatted(", {:.3f} msec", in_millis(activity.run_nanos));
  return text;
}

void write_call_owner(JsonWriter& json, const ThreadCalls& thread) {
  if (thread.task.tid == Tid::none) return;
  json.key("pid").value(raw(thread.task.pid));
  json.key("tid").value(raw(thread.task.tid));
  json.key("comm").value(thread.name);
}

void write_activities(JsonWriter& json, const CallSummary& summary) {
  if (std::ranges::none_of(summary.threads, &ThreadActivity::any, &ThreadCalls::activity)) return;
  json.key("threads").array([&] {
    for (const ThreadCalls& thread : summary.threads) {
      json.object([&] {
        write_call_owner(json, thread);
        json.key("major_faults").value(thread.activity.major_faults);
        json.key("minor_faults").value(thread.activity.minor_faults);
        json.key("run_ns").value(thread.activity.run_nanos);
      });
    }
  });
}

void write_call_row(JsonWriter& json, const ThreadCalls& thread, const CallStatistics& row) {
  const Durations& times = row.durations;
  const auto write_time = [&](std::string_view name, auto nanos) {
    json.key(name).value_or_null(times.count() > 0, nanos);
  };
  write_call_owner(json, thread);
  json.key("name").value(row.name);
  json.key("calls").value(row.calls);
  json.key("errors").value(row.errors);
  json.key("total_ns").value(times.total());
  write_time("min_ns", times.min());
  write_time("mean_ns", times.mean());
  write_time("max_ns", times.max());
  for (const auto& [name, percent] : kCallPercentiles) write_time(name, times.percentile(percent));
  json.key("errnos").object([&] {
    for (const auto& [error, count] : row.failures) json.key(errno_name(error)).value(count);
  });
}

}  // namespace

std::string call_summary_text(const CallSummary& summary, CallSummaryStyle style) {
  u64 events = 0;
  for (const ThreadCalls& thread : summary.threads) events += thread.events;
  std::string text = "\n Summary of events:\n\n";
  for (const ThreadCalls& thread : summary.threads) {
    text += thread.task.tid == Tid::none
                ? formatted(" total, {} events", thread.events)
                : formatted(" {} ({}), {} events, {:.1f}%", thread.name, raw(thread.task.tid),
                            thread.events,
                            100 * static_cast<double>(thread.events) /
                                static_cast<double>(std::max<u64>(events, 1)));
    text += activity_text(thread.activity) + "\n\n";
    for (const auto& [usual, percentiles] : kCallHeadings)
      text += formatted("{}{}\n", usual, style.percentiles ? percentiles : "");
    for (const CallStatistics& row : thread.calls) text += call_row_text(row, style);
    text += "\n\n";
  }
  return text;
}

std::string call_summary_json(const CallSummary& summary) {
  return json_object_line([&](JsonWriter& json) {
    json.key("lost_events").value(summary.lost_events);
    json.key("voided_calls").value(summary.voided_calls);
    json.key("rows").array([&] {
      for (const ThreadCalls& thread : summary.threads) {
        for (const CallStatistics& row : thread.calls)
          json.object([&] { write_call_row(json, thread, row); });
      }
    });
    write_activities(json, summary);
  });
}

}  // namespace reperf
