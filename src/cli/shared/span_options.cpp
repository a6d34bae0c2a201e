#include "cli/shared/span_options.h"

#include <unistd.h>
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/replacing_file.h"
#include "base/text.h"
#include "cli/shared/keyboard.h"
#include "live/live_feed.h"
#include "output/tables/span_data.h"
#include "output/text/header_text.h"

namespace reperf {
namespace {

/// Tracepoints come in millions a second, and the reader shares its time with the analysis.
constexpr u64 kLiveRingSize = 16 * kMiB;
constexpr u64 kLiveRingsTotal = 256 * kMiB;

SpanOrder parse_pair_order(std::string_view name) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"sample", "time", "max_t", "min_t", "mean_t", "ev_name"});
  // A share is in the same order as what it is a share of.
  if (name.starts_with("percent_")) name.remove_prefix(name.find('_') + 1);
  const auto* const known = std::find(kNames.begin(), kNames.end(), name);
  if (known != kNames.end()) return static_cast<SpanOrder>(known - kNames.begin());
  throw Error(formatted("there is no key '{}'", printable(name)),
              formatted("The keys are {}.", join(kNames, ", ")));
}

void add_sample_counts(std::map<std::string, u64>& samples, const Session& session) {
  for (const RecordedEvent& event : session.recording().events)
    samples[event.name] += session.counts().of_event[raw(event.index)].samples;
}

u64 unix_millis_now() {
  return std::chrono::duration_cast<Milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace

SpanCommand::SpanCommand(bool of_guests) {
  style_.of_guests = options_.numbers_threads = of_guests;
}

OptionTable SpanCommand::table_options() {
  const auto choose = [this](Format format) {
    return [this, format](std::string_view) {
      if (format_ != Format::text && format_ != format)
        throw Error("--json and --csv exclude each other", "Use one of them.");
      format_ = format;
    };
  };
  return {
      valued("vcpu", "N", "Only this vCPU, of every VM",
             [this](std::string_view text) {
               options_.filter.vcpu = text == "-1" ? std::nullopt
                                                   : std::optional(Vcpu{static_cast<i32>(
                                                         parse_whole_number(text, 0, kMaxCpus))});
             }),
      valued(
          "by", "OWNER",
          style_.of_guests ? "A table for each vm or vcpu" : "A table for each process or thread",
          [this](std::string_view name) {
            if (!is_one_of(name, "vm vcpu process thread"))
              throw Error(formatted("'{}' is no kind of owner", printable(name)),
                          "Write vm, vcpu, process or thread.");
            options_.grouping =
                is_one_of(name, "vm process") ? SpanGrouping::process : SpanGrouping::thread;
          }),
      valued("k,key", "KEY", "Order by sample (default), time, max_t, min_t, mean_t or ev_name",
             [this](std::string_view name) { options_.order = parse_pair_order(name); }),
      valued("duration", "US", "Also list each pair that took longer, halts aside",
             [this](std::string_view text) {
               options_.slow_nanos =
                   1000 * parse_whole_number(text, 0, std::numeric_limits<u32>::max());
             }),
      flag("percentiles", "Add the 50th, 99th and 99.9th percentile", style_.percentiles),
      flag("histogram", "Add each row's distribution", style_.histogram),
      flag("no-halts", "Leave out the exits in which a guest is idle", options_.hides_halts),
      {"json", Takes::nothing, "", "Print each table as a line of JSON", choose(Format::json)},
      {"csv", Takes::nothing, "", "Print comma-separated values", choose(Format::csv)},
      without_effect("stdio", "Print text, which is the default"),
  };
}

OptionTable SpanCommand::live_options() {
  return {
      valued("d,display", "SECONDS", "Print a table this often",
             [this](std::string_view text) { interval_ = parse_interval(text); }),
      ring_size_option(pages_),
      text_option("prometheus", "FILE", "Also keep running totals there, for node_exporter",
                  metrics_path_),
  };
}

SpanOptions SpanCommand::settle() {
  if (format_ == Format::csv && style_.histogram)
    throw Error("a histogram does not fit in CSV", "Use --json.");
  SpanOptions options = options_;
  options.distributions = style_.percentiles || style_.histogram || metrics_path_;
  if (options.slow_nanos != SpanOptions().slow_nanos) {
    options.on_slow = [this](const SlowPair& pair) {
      const std::string line = slow_pair_text(pair, style_);
      if (!refreshes_)
        return format_ != Format::text || text_to_stderr_ ? print_status(line) : print(line);
      if (slow_lines_.size() < 64 * kKiB) slow_lines_ += line;
    };
  }
  return options;
}

void SpanCommand::show(const SpanTable& table, std::optional<u64> unix_millis) {
  if (format_ == Format::json) return print(pair_json(table, style_, unix_millis));
  if (format_ == Format::csv) {
    if (!std::exchange(header_shown_, true))
      print(pair_csv_header(style_, unix_millis.has_value()));
    if (table.lost_events > 0)
      print_note(formatted("Lost {}; a larger -m helps.", counted(table.lost_events, "event")));
    return print(pair_csv(table, style_, unix_millis));
  }
  std::string text = pair_text(table, style_) + std::exchange(slow_lines_, {});
  if (unix_millis) {
    text.insert(
        0, formatted("{}.{:03}000{}",
                     local_time_text(static_cast<std::time_t>(*unix_millis / 1000), "%H:%M:%S"),
                     *unix_millis % 1000, refreshes_ ? "  (q quits)" : ""));
  }
  if (refreshes_) return print_screen(text);
  text_to_stderr_ ? write_output(STDERR_FILENO, "standard error", text) : print(text);
}

void SpanCommand::export_metrics(const SpanTable& table, std::string_view metric) {
  if (!metrics_path_) return;
  totals_.merge(table);
  ReplacingFile file(*metrics_path_, kPublicMode);
  file.write(pair_metrics(totals_, style_, metric));
  file.publish();
  // The series of an owner that has gone end here, or a busy host's would pile up.
  std::erase_if(totals_.sections, [](const SpanSection& section) {
    const SpanOwner& owner = section.owner;
    return owner.pid != Pid::none &&
           !read_task_status(owner.tid != Tid::none ? owner.tid : main_thread(owner.pid));
  });
}

int SpanCommand::report(InputOptions& input, const MakeRules& make_rules, const Review& review) {
  text_to_stderr_ = style_.of_guests;
  style_.filter = options_.filter;
  SpanEngine pairer(settle());
  Recording recording = input.open();
  const SpanRules rules = make_rules(recording);
  const auto session =
      input.start(std::move(recording), false, options_.slow_nanos != SpanOptions().slow_nanos);
  pairer.consume(*session, rules);
  input.end_progress();
  SpanTable table = pairer.take(rules);
  table.lost_events = session->counts().lost();
  show(table, std::nullopt);
  if (!rules.caveat.empty()) print_note(rules.caveat);
  std::map<std::string, u64> samples;
  add_sample_counts(samples, *session);
  if (review) review(samples);
  return input.conclude(*session);
}

int SpanCommand::watch(TargetOptions& targets, const Target& target, std::string_view metric,
                       const MakeRules& make_rules, const Review& review) {
  CaptureOptions capture = targets.capture(target, {}, {.tracking = Tracking::names});
  const u64 default_size =
      std::clamp(std::bit_floor(kLiveRingsTotal / available_cpus()), 2 * kMiB, kLiveRingSize);
  capture.sampler.pages = pages_ != 0 ? pages_ : default_size / page_size();
  if (pages_ == 0) capture.sampler.notify = nullptr;
  if (metrics_path_ && !interval_) interval_ = Milliseconds(1000);
  style_.filter = {target.pids, target.tids, options_.filter.vcpu};
  refreshes_ = interval_ && format_ == Format::text && ::isatty(STDOUT_FILENO) != 0;
  SpanOptions options = settle();
  options.name_guest = read_guest_name;
  SpanEngine pairer(std::move(options));
  export_metrics({}, metric);

  RunEnvironment environment(targets.schedule(), print_note);
  LiveFeed feed(capture, targets.sources(), environment);
  std::optional<SpanRules> rules;
  const auto end_interval = [&] {
    const SpanTable table = pairer.take(rules.value());
    export_metrics(table, metric);
    show(table, interval_ ? std::optional(unix_millis_now()) : std::nullopt);
  };
  // A command keeps the terminal's input to itself.
  const Keyboard keyboard(target.command.empty());
  const LiveHooks hooks{interval_, end_interval, keyboard.fd(),
                        [&] { return !keyboard.asks_to_quit(); }};
  std::map<std::string, u64> samples;
  while (auto part = feed.next_part(hooks)) {
    if (!rules) rules = make_rules(*part);
    Session session(std::move(*part), {.wants_symbols = false});
    pairer.consume(session, *rules);
    add_sample_counts(samples, session);
  }
  end_interval();
  if (rules && !rules->caveat.empty()) print_note(rules->caveat);
  if (review) review(samples);
  const RunOutcome outcome = feed.finish();
  return outcome.interrupted_by != 0 ? 0 : conclude_run(outcome, target);
}

}  // namespace reperf
