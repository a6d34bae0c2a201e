#include <algorithm>
#include "base/strings/formatted.h"
#include "output/sched/sched_text.h"
#include "output/sched/time_history_text.h"

namespace reperf {
namespace {

void put_summary_heading(TextBuffer& out, const TimeHistoryOptions& options,
                         const TimeHistoryStyle& style) {
  std::string titles = formatted("{:>30}  parent  ", "comm");
  std::string units = formatted("{:>49}", "(count)");
  if (options.idle_only) {
    out.put("\nIdle-time summary\n");
    titles += "sched-out    idle-time   min-idle    avg-idle    max-idle  stddev  migrations";
  } else if (style.state) {
    out.put("\nWait-time summary\n");
    titles += " sched-in     run-time      sleep      iowait     preempt       delay";
  } else {
    out.put("\nRuntime summary\n");
    titles += " sched-in     run-time    min-run     avg-run     max-run  stddev  migrations";
  }
  units += "       (msec)     (msec)      (msec)      (msec)       ";
  units += style.state && !options.idle_only ? "(msec)" : "%";
  if (style.percentiles) {
    units.resize(std::max(units.size(), titles.size()), ' ');
    titles.resize(units.size(), ' ');
    for (const auto& [name, percent] : kSchedPercentiles) {
      titles += formatted("{:>12}", formatted("{}-{}", name, options.idle_only ? "idle" : "delay"));
      units += "      (msec)";
    }
  }
  out.put(formatted("{}\n{}\n{}\n", titles, units,
                    std::string(std::max<size_t>(117, titles.size()), '-')));
}

void put_thread_times(TextBuffer& out, const ThreadTimes& times, const TimeHistoryOptions& options,
                      const TimeHistoryStyle& style, Measured missing) {
  const auto figure = [&](const Durations& durations, u64 nanos, size_t width) {
    put_millis(out, durations.count() > 0 ? Measured::of(nanos) : missing, width);
  };
  const Durations& runs = times.runs;
  out.put(formatted("{:>30}   {:5}  {:9}", times.name.label, raw(times.parent), times.stays));
  figure(runs, runs.total(), 13);
  if (style.state && !options.idle_only) {
    figure(runs, times.sleep, 11);
    figure(runs, times.io_wait, 12);
    figure(runs, times.preempted, 12);
    figure(times.delays, times.delays.total(), 12);
    out.put(' ');
  } else {
    figure(runs, runs.min(), 11);
    figure(runs, static_cast<u64>(runs.mean()), 12);
    figure(runs, runs.max(), 12);
    out.put(formatted("   {:5.2f}   {:5}{}", runs.relative_error(), times.migrations,
                      style.percentiles ? "    " : ""));
  }
  const Durations& ranked = options.idle_only ? runs : times.delays;
  for (const auto& [name, percent] : kSchedPercentiles) {
    if (style.percentiles) figure(ranked, ranked.percentile(percent), 12);
  }
  out.put('\n');
}

void put_idle_times(TextBuffer& out, const TimeHistorySummary& summary, const CpuList& wanted) {
  out.put("\nIdle stats:\n");
  if (summary.quality.scope == SchedScope::tasks)
    out.put("    unknown in a recording of single tasks\n");
  for (size_t cpu = 0; cpu < summary.cpus.size(); ++cpu) {
    if (!allows(wanted, Cpu{static_cast<i32>(cpu)})) continue;
    const CpuIdleTimes& idle = summary.cpus[cpu];
    if (!idle.active) {
      out.put(formatted("    CPU {:2} idle entire time window\n", cpu));
      continue;
    }
    out.put(formatted("    CPU {:2} idle for ", cpu));
    put_millis(out, Measured::of(idle.nanos), 10);
    out.put(formatted("  msec  ({:6.2f}%)\n",
                      100.0 * static_cast<double>(idle.nanos) /
                          static_cast<double>(std::max<u64>(summary.nanos, 1))));
  }
}

void put_idle_chains(TextBuffer& out, const TimeHistorySummary& summary) {
  out.put("\nIdle stats by callchain:\n");
  for (size_t cpu = 0; cpu < summary.cpus.size(); ++cpu) {
    const CpuIdleTimes& idle = summary.cpus[cpu];
    if (!idle.active) continue;
    out.put(formatted("  CPU {:2}:", cpu));
    put_millis(out, Measured::of(idle.nanos), 10);
    out.put(
        formatted("  msec\n  Idle time (msec)     Count  Callchains\n  {:-<16}  {:-<8}  {:-<50}\n",
                  "", "", ""));
    std::vector<std::pair<ChainText, Durations>> chains(idle.by_chain.begin(), idle.by_chain.end());
    std::ranges::stable_sort(chains, std::greater(),
                             [](const auto& entry) { return entry.second.total(); });
    for (const auto& [chain, times] : chains) {
      put_millis(out, Measured::of(times.total()), 18);
      out.put(formatted("  {:8}  {}\n", times.count(), join(split(chain, "\n"), " <- ")));
    }
    out.put('\n');
  }
}

void write_thread_times_json(JsonWriter& json, const ThreadTimes& times, bool idle_only) {
  write_thread_json(json, times.name);
  json.key("parent").value_or_null(times.parent != Tid::none, raw(times.parent));
  json.key("exited").value(times.exited);
  json.key("switches").value(times.stays);
  json.key("migrations").value(times.migrations);
  write_durations_json(json.key(idle_only ? "idle" : "run"), times.runs);
  if (idle_only) return;
  write_durations_json(json.key("delay"), times.delays);
  for (const auto& [name, nanos] :
       {std::pair("sleep_ns", times.sleep), std::pair("iowait_ns", times.io_wait),
        std::pair("preempt_ns", times.preempted)})
    json.key(name).value_or_null(times.runs.count() > 0, nanos);
}

}  // namespace

std::string time_summary_text(TimeHistorySummary summary, const TimeHistoryOptions& options,
                              const TimeHistoryStyle& style) {
  // perf's order, so that the two texts can be compared.
  std::ranges::stable_sort(summary.threads, {}, [](const ThreadTimes& times) {
    return std::pair(raw(times.name.tid) % 256, times.name.tid);
  });
  TextBuffer out;
  put_summary_heading(out, options, style);
  u64 total = 0;
  for (const bool exited : {false, true}) {
    if (exited) out.put("\nTerminated tasks:\n");
    const size_t start = out.size();
    for (const ThreadTimes& times : summary.threads) {
      if (times.exited != exited) continue;
      put_thread_times(out, times, options, style, missing_figure(summary.quality));
      total += times.runs.total();
    }
    if (out.size() == start)
      out.put(exited ? "<no terminated tasks>\n" : "<no still running tasks>\n");
  }
  if (options.filter.selects_tasks()) return std::string(out.text());
  put_idle_times(out, summary, options.filter.cpus);
  if (options.idle_only && options.most_frames) put_idle_chains(out, summary);
  out.put(
      formatted("\n    Total number of unique tasks: {}\nTotal number of context switches: {}\n    "
                "       Total run time (msec): ",
                summary.threads.size(), summary.switches));
  put_millis(out, Measured::of(total), 6);
  out.put(" \n    Total scheduling time (msec): ");
  put_millis(out, Measured::of(summary.nanos), 6);
  out.put(summary.cpus.empty() ? "\n" : formatted("  (x {})\n", summary.cpus.size()));
  return std::string(out.text());
}

std::string time_summary_json(const TimeHistorySummary& summary,
                              const TimeHistoryOptions& options) {
  return json_object_line([&](JsonWriter& json) {
    json.key("event").value("summary");
    write_quality_json(json, summary.quality);
    json.key("switches").value(summary.switches);
    json.key("elapsed_ns").value(summary.nanos);
    json.key("tasks").array([&] {
      for (const ThreadTimes& times : summary.threads)
        json.object([&] { write_thread_times_json(json, times, options.idle_only); });
    });
    json.key("cpus").array([&] {
      for (size_t cpu = 0; cpu < summary.cpus.size(); ++cpu) {
        if (!allows(options.filter.cpus, Cpu{static_cast<i32>(cpu)})) continue;
        json.object([&] {
          json.key("cpu").value(cpu);
          json.key("idle_ns").value(summary.cpus[cpu].active ? summary.cpus[cpu].nanos
                                                             : summary.nanos);
        });
      }
    });
  });
}

}  // namespace reperf
