#include "cli/shared/spans/span_options.h"

#include "base/local_time.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/keyboard.h"
#include "cli/syntax/choices.h"
#include "output/tables/span_data.h"

namespace reperf {
namespace {

constexpr auto kSpanOrders = word_table<SpanOrder>("key", {{"sample", SpanOrder::samples},
                                                           {"time", SpanOrder::total_time},
                                                           {"max_t", SpanOrder::max_time},
                                                           {"min_t", SpanOrder::min_time},
                                                           {"mean_t", SpanOrder::mean_time},
                                                           {"ev_name", SpanOrder::name}});
constexpr auto kSpanGroupings =
    word_table<SpanGrouping>("kind of owner", {{"vm", SpanGrouping::process},
                                               {"vcpu", SpanGrouping::thread},
                                               {"process", SpanGrouping::process},
                                               {"thread", SpanGrouping::thread}});

/// perf's key percent_time orders rows as time does, and percent_sample as sample.
std::string_view without_percent(std::string_view name) {
  return name.starts_with("percent_") ? name.substr(name.find('_') + 1) : name;
}

}  // namespace

bool is_span_order(std::string_view name) {
  return kSpanOrders.find(without_percent(name)).has_value();
}

void SpanCommand::show_stacks_of_slow_spans() {
  if (!lists_slow_spans()) return;
  options_.only_slow_stacks = true;
  if (format_ == Format::text) stacks_.ask();
}

SpanCommand::SpanCommand(bool of_guests) : stacks_(of_guests, true) {
  style_.of_guests = of_guests;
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
               options_.filter.tag = text == "-1" ? std::nullopt
                                                  : std::optional(SpanTag{static_cast<i32>(
                                                        parse_whole_number(text, 0, kMaxCpus))});
             }),
      choice_option("by", "OWNER", "A table for each process or thread", kSpanGroupings,
                    options_.grouping),
      valued(
          "k,key", "KEY",
          "Order by " + list_alternatives(kSpanOrders.words, kSpanOrders.word_for(options_.order)),
          [this](std::string_view name) {
            options_.order = kSpanOrders.parse(without_percent(name));
          }),
      valued("duration", "US", "Also list each pair that took longer, halts aside",
             [this](std::string_view text) {
               options_.slow_nanos =
                   1000 * parse_whole_number(text, 0, std::numeric_limits<u32>::max());
             }),
      flag("percentiles", "Add the 50th, 99th and 99.9th percentile", style_.percentiles),
      flag("histogram", "Add each row's distribution", style_.histogram),
      flag("no-halts", "Leave out the exits in which a guest is idle", options_.hides_flagged),
      {"json", Takes::nothing, "", "Print each table as a line of JSON", choose(Format::json)},
      {"csv", Takes::nothing, "", "Print comma-separated values", choose(Format::csv)},
      without_effect("stdio", "Print text, which is the default"),
  };
}

SpanOptions SpanCommand::settle(const SpanAnalysis& analysis) {
  if (format_ == Format::csv && style_.histogram)
    throw Error("a histogram does not fit in CSV", "Use --json.");
  if (format_ != Format::text && stacks_.prints())
    throw Error("stacks do not fit in --json or --csv",
                "Write them to a file with -o FILE.folded.");
  SpanOptions options = options_;
  if (analysis.sink != nullptr) options.sinks.push_back(analysis.sink);
  options.stacks = stacks_.settle();
  options.slices = stacks_.slices();
  if (options.slices) {
    options.slices->rename = [this](std::string_view row) {
      return style_.syscall_of_row ? style_.syscall_of_row(row) : std::string(row);
    };
  }
  options.distributions = style_.percentiles || style_.histogram || metrics_path_;
  if (lists_slow_spans()) {
    options.on_slow = [this](const SlowSpan& pair) {
      const std::string line = slow_pair_text(pair, style_);
      if (!refreshes_)
        return format_ != Format::text || text_to_stderr_ ? print_status(line) : print(line);
      if (slow_lines_.size() < 64 * kKiB) slow_lines_ += line;
    };
  }
  return options;
}

void SpanCommand::show(const SpanTable& table, SpanEngine& engine, std::optional<u64> unix_millis) {
  if (format_ == Format::json) return print(pair_json(table, style_, unix_millis));
  if (format_ == Format::csv) {
    if (const std::string losses = span_losses_text(table); !losses.empty()) print_note(losses);
    return print(pair_csv(table, style_, unix_millis, !std::exchange(header_shown_, true)));
  }
  std::string text =
      pair_text(table, style_) + stacks_.take_text(engine) + std::exchange(slow_lines_, {});
  if (unix_millis) {
    text.insert(
        0, formatted("{}000{}", time_of_day_text(*unix_millis), refreshes_ ? "  (q quits)" : ""));
  }
  if (refreshes_) return print_screen(text);
  text_to_stderr_ ? print_result_to_stderr(text) : print(text);
}

void SpanCommand::review(const SpanAnalysis& analysis, const SpanRules& rules,
                         const Session& session) {
  if (!rules.caveat.empty()) print_note(rules.caveat);
  if (!analysis.review) return;
  std::map<std::string, u64> samples;
  for (const RecordedEvent& event : session.recording().events)
    samples[event.name] += session.counts().of_event[raw(event.index)].samples;
  analysis.review(samples);
}

int SpanCommand::report(InputOptions& input, const SpanAnalysis& analysis) {
  stacks_.read_from(input.path());
  text_to_stderr_ = style_.of_guests;
  if (SpanFilter& filter = options_.filter; !filter.vms.empty() && !filter.vms.has_names())
    filter.pids = std::exchange(filter.vms, {}).plain_pids();
  style_.filter = options_.filter;
  SpanEngine engine(settle(analysis));
  Recording recording = input.open();
  const SpanRules rules = analysis.rules(recording);
  const auto session = input.start(std::move(recording), stacks_.wanted(), lists_slow_spans());
  engine.consume(*session, rules);
  input.end_progress();
  for (const Pid pid : find_recorded_vms(options_.filter.vms, *session)) {
    style_.filter.pids.push_back(pid);
    if (const std::string name = session->guests().name_of(pid); !name.empty())
      style_.vm_names.push_back(printable(name));
  }
  if (analysis.check) analysis.check(*session);
  SpanTable table = engine.take(rules);
  table.lost_events = session->counts().lost();
  stacks_.write_file(engine, *session);
  show(table, engine, std::nullopt);
  review(analysis, rules, *session);
  input.note_losses_shown();
  return input.conclude(*session);
}

}  // namespace reperf
