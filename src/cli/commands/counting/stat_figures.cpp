#include "cli/commands/counting/stat_figures.h"

#include <set>

#include <absl/strings/str_replace.h>

#include "analysis/counts/merged_kinds.h"
#include "analysis/counts/top_down.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "kernel/events/event_parser.h"
#include "kernel/events/event_syntax.h"
#include "output/text/numbers.h"

namespace reperf {
namespace {

constexpr unsigned kDeepestTopDownLevel = 6;

std::string as_shell_word(std::string_view word) {
  const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  std::string shown = printable(word);
  if (is_plain) return shown;
  if (shown == word) return formatted("'{}'", absl::StrReplaceAll(shown, {{"'", "'\\''"}}));
  // Only this form of quoting turns \xNN back into a byte.
  return formatted(
      "$'{}'", printable(absl::StrReplaceAll(abseil_view(word), {{"\\", "\\\\"}, {"'", "\\'"}})));
}

/// The same target, as `record` takes it.
std::string record_arguments(const Target& target, const std::string& cgroup) {
  std::string words;
  if (!target.pids.empty()) words += " -p " + ids_text(target.pids);
  if (!target.tids.empty()) words += " -t " + ids_text(target.tids);
  if (target.user) words += formatted(" -u {}", *target.user);
  if (target.all_cpus && !target.cpus && words.empty()) words += " -a";
  if (target.cpus) words += " -C " + format_cpu_list(*target.cpus);
  if (!cgroup.empty()) words += " -G " + as_shell_word(cgroup);
  if (!target.command.empty()) words += " --";
  for (const std::string& word : target.command) words += ' ' + as_shell_word(word);
  return words;
}

/// `event` may end in modifiers.
std::string on_kind_of_core(std::string_view event, const std::string& pmu) {
  if (pmu.empty()) return std::string(event);
  const std::string_view name = take_until(event, ':');
  return formatted("{}/{}/{}", pmu, name, event);
}

/// A maker's file may name an event that this kernel cannot encode.
bool is_encodable_event(const std::string& event, const EventSources& sources) {
  try {
    return !parse_events(event, sources).empty();
  } catch (const Error&) {
    return false;
  }
}

/// `sources` is null for a recording, whose machine cannot be asked.
std::string event_to_sample(const Metric& metric, const EventSources* sources) {
  std::string event = on_kind_of_core(metric.sample_with, metric.pmu);
  if (!metric.sample_with.empty() && (sources == nullptr || is_encodable_event(event, *sources)))
    return event;
  return on_kind_of_core("cycles", metric.pmu);
}

/// A file of counts has the cgroup behind the event's name. Only a probe's name has spaces itself.
std::pair<std::string, std::string> name_and_cgroup(std::string_view recorded) {
  if (probe_kind_of(recorded)) return {std::string(recorded), ""};
  const std::string_view name = take_until(recorded, ' ');
  return {std::string(name), std::string(recorded)};
}

/// A -G is for the events before it, but those of metrics are added last.
void put_metrics_into_cgroup(EventSpecs& events) {
  std::set<std::string> cgroups;
  for (const EventSpec& event : events) {
    if (!event.cgroup.empty()) cgroups.insert(event.cgroup);
  }
  for (EventSpec& event : events) {
    if (!event.metric_input || !event.cgroup.empty() || cgroups.empty()) continue;
    if (cgroups.size() > 1)
      throw Error("-G names several cgroups, and the metrics are in none",
                  "Use --for-each-cgroup.");
    event.cgroup = *cgroups.begin();
  }
}

std::string describe_cause(const TopDownCause& cause) {
  std::string where = cause.metric->pmu.empty() ? "" : " on " + cause.metric->pmu;
  if (!cause.cgroup.empty()) where += " in " + printable(cause.cgroup);
  return formatted("The largest {}{} is {}, with {:.1f}% of the {}: {}.",
                   cause.is_useful_work ? "share" : "cause", where, cause.name, cause.percent,
                   cause.whole, cause.meaning);
}

}  // namespace

OptionTable StatFigures::options() {
  return options_.options() +
         OptionTable{
             flag("topdown", "Show what holds the core up, and how to find where", top_down_),
             number_option("td-level", "N",
                           "Top-down levels 1 to N (default: 1); 0: all that are built in", level_,
                           0, kDeepestTopDownLevel),
             flag("T,transaction", "Show how hardware transactions fare (-M transaction)",
                  transactions_),
             flag("smi-cost", "Show the cycles lost to system management interrupts", smi_cost_),
             flag("hybrid-merge", "Add up the kinds of core", merges_kinds_)};
}

OptionTable StatFigures::counting_options() {
  return options_.grouping_options() +
         OptionTable{text_option("cputype", "KIND", "Only this kind of core, such as core or atom",
                                 cpu_type_)};
}

const Pmu* StatFigures::chosen_cores(const PmuCatalog& pmus) const {
  if (!cpu_type_) return nullptr;
  std::vector<std::string_view> names;
  for (const Pmu* kind : pmus.hybrid_cores()) {
    if (kind->name() == *cpu_type_ || kind->name().ends_with('_' + *cpu_type_)) return kind;
    names.emplace_back(kind->name());
  }
  // The only kind of core leaves nothing to rule out.
  if (names.empty() && std::ranges::any_of(pmus.matching(*cpu_type_), &Pmu::is_core))
    return nullptr;
  if (names.empty())
    throw Error("this machine does not have several kinds of core", "Leave out --cputype.");
  throw unknown_word("kind of core", *cpu_type_, names);
}

void StatFigures::settle_events(EventSpecs& events, const EventSources& sources) const {
  put_metrics_into_cgroup(events);
  const Pmu* chosen = chosen_cores(sources.pmus);
  if (chosen == nullptr || events.empty()) return;
  for (const Pmu* kind : sources.pmus.hybrid_cores()) {
    if (kind == chosen) continue;
    // By their CPUs, since the software events in their groups go with them.
    const auto cpus = kind->core_cpus();
    std::erase_if(
        events, [&](const EventSpec& event) { return !event.machine_wide && event.cpus == cpus; });
  }
  if (events.empty())
    throw Error(formatted("none of the events is for {}", chosen->name()), "Leave out --cputype.");
}

void StatFigures::name_implied_metrics() {
  if (is_top_down()) options_.add_top_down(level_.value_or(1));
  if (transactions_) options_.add("transaction");
  if (smi_cost_) options_.add("smi");
}

void StatFigures::add_events(TargetOptions& targets, const Target& target, const Notify& notify) {
  const EventSources& sources = targets.sources();
  if ((is_top_down() || transactions_) && !sources.pmus.has_core_pmu()) {
    const Error why = missing_pmu_error();
    throw Error(
        formatted("{} is not possible, since {}",
                  is_top_down() ? "top-down analysis" : "counting transactions", why.what()),
        why.fix());
  }
  name_implied_metrics();
  options_.planning().merges_core_kinds = merges_kinds_;
  options_.planning().core_kind = chosen_cores(sources.pmus);
  metrics_ = options_.add_events(targets, target, notify);
  if (is_top_down()) sort_as_top_down_tree(metrics_);
}

void StatFigures::bind_to_recording(const std::string& cpu_id, const EventSpecs& events) {
  if (!any()) return;
  name_implied_metrics();
  // Each cgroup has the same events, which share their numbers.
  std::vector<std::string> names;
  std::map<std::string, unsigned> repeats;
  std::map<std::pair<std::string, unsigned>, u32> numbers;
  for (const EventSpec& event : events) {
    const std::string name = name_and_cgroup(event.name).first;
    const auto [entry, is_new] =
        numbers.emplace(std::pair(name, repeats[event.name]++), static_cast<u32>(names.size()));
    if (is_new) names.push_back(name);
    recorded_inputs_.push_back(entry->second);
  }
  metrics_ = options_.bind_to_recording(cpu_id, names, MissingEvents::refuse);
  if (is_top_down()) sort_as_top_down_tree(metrics_);
}

void StatFigures::number_recorded_events(StatTable& table) const {
  for (size_t index = 0; index < std::min(recorded_inputs_.size(), table.events.size()); ++index) {
    EventSpec& event = table.events[index];
    event.metric_input = recorded_inputs_[index];
    std::tie(event.name, event.cgroup) = name_and_cgroup(event.name);
  }
}

void StatFigures::fill_in(StatTable& table) const {
  if (!metrics_.empty()) {
    number_recorded_events(table);
    show_metrics(metrics_, evaluate_metrics(metrics_, table), table);
  }
  if (merges_kinds_) merge_rows_of_core_kinds(table);
}

std::vector<std::string> StatFigures::conclusion(StatTable totals, const Target* target,
                                                 const EventSources* sources) const {
  number_recorded_events(totals);
  const auto cause = largest_cause(metrics_, totals);
  if (!cause) {
    return {
        "The top-down events were not counted, so no cause can be named. Run for longer, and "
        "check that the target runs and that no other program holds the counters."};
  }
  return {describe_cause(*cause),
          formatted("To see where: reperf record -e {}{}",
                    as_shell_word(event_to_sample(*cause->metric, sources)),
                    target != nullptr ? record_arguments(*target, cause->cgroup) : " -- COMMAND")};
}

}  // namespace reperf
