#include "cli/commands/fleet/store_view.h"

#include "analysis/profile/tidying.h"
#include "base/files/destination.h"
#include "base/strings/formatted.h"
#include "base/threads/parallel.h"
#include "cli/commands/fleet/typed_time.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"
#include "fleet/views/coverage_text.h"

namespace reperf {
namespace {

constexpr size_t kUsualPeriodCount = 60;
constexpr size_t kMostBadFilesNamed = 100;

LabelCondition parse_label_condition(std::string_view text) {
  const size_t equals = text.find('=');
  std::string_view key = text.substr(0, equals);
  const bool is_negated = key.ends_with('!');
  if (is_negated) key.remove_suffix(1);
  LabelCondition condition{lower_case(trim(key)), {}, is_negated};
  if (equals == std::string_view::npos || !is_label_name(condition.key))
    throw Error(formatted("'{}' is not KEY=VALUE or KEY!=VALUE", printable(text)),
                formatted("The keys are host, {} and those of the agents' --label.",
                          join(kRowLabels, ", ")));
  if (condition.key == "time")
    throw Error("time is no label", "Choose times with --since and --until.");
  condition.value = text.substr(equals + 1);
  return condition;
}

void check_selected_times(const StoreSelection& selection) {
  if (!selection.since || !selection.until || *selection.since < *selection.until) return;
  throw Error(formatted("no time is both since {} and until {}", iso_time_text(*selection.since),
                        iso_time_text(*selection.until)),
              "A date alone is the start of its day, and a time of day alone is today's; "
              "'yesterday 23:00' works too.");
}

}  // namespace

std::vector<std::string> StoreSums::facts() const {
  return {range_text(coverage.range), hosts_text(coverage), event_totals_text(profile)};
}

std::string StoreSums::gaps(std::string_view prefix) const {
  std::string text;
  for (const std::string& line : gap_lines(coverage)) text += formatted("\n{}  {}", prefix, line);
  return text.empty() ? text : formatted("{}{}{}", prefix, kGapsHeading, text);
}

void StoreSums::name_empty_labels() {
  for (LabelSet& labels : profile.label_sets) {
    for (Label& label : labels) {
      if (label.text.empty()) label.text = "[none]";
    }
  }
  sort_labels(profile);
}

Option StoreView::condition_option(std::string_view names, std::string_view help,
                                   StoreSelection& selection) {
  return valued(names, "KEY=VALUE", help, [&selection](std::string_view text) {
    selection.where.push_back(parse_label_condition(text));
  });
}

Option StoreView::time_option(std::string_view names, std::string_view help,
                              std::optional<UtcTime>& time) {
  return valued(names, "TIME", help,
                [this, &time](std::string_view text) { time = parse_typed_time(text, now_); });
}

OptionTable StoreView::options(std::string_view sort_help, bool sorts_by_time) {
  return OptionTable{
             store_.from_option(),
             time_option("since",
                         "From this time on, as in '2026-12-31 03:00', 03:00, yesterday or 2h "
                         "(ago); local unless it has a zone",
                         selection_.since),
             time_option("until", "Up to this time", selection_.until),
             condition_option("where",
                              "Only rows with this label, or with != without it. Of several "
                              "values for one key, any will do",
                              selection_),
             valued("e,event", "EVENTS",
                    "Only these (default: all but VMs' counters, which are named vm:NAME)",
                    [this](std::string_view list) {
                      // The terms of an event such as cpu/event=1,umask=2/ have commas too.
                      const bool has_terms = list.find('/') != std::string_view::npos;
                      for (const std::string_view name : split(list, has_terms ? " " : ", "))
                        events_.emplace_back(name);
                    }),
             text_option(
                 "s,sort", "KEYS",
                 formatted("{}: sym, dso, {}host, {}, or a key of the agents' --label", sort_help,
                           sorts_by_time ? "time, " : "", join(kRowLabels, ", ")),
                 sort_)} +
         store_.engine_options() + OptionTable{store_.jobs_option()};
}

Option StoreView::time_quantum_option() {
  return valued("time-quantum", "LENGTH",
                "Of each value of the key time, as in 5m (default: one that suits the range)",
                [this](std::string_view text) {
                  const Millis length = parse_typed_length(parse_real(text) ? formatted("{}s", text)
                                                                            : std::string(text));
                  if (length.count() == 0 || length.count() % 1000 != 0)
                    throw Error("a store's periods are whole seconds", "Try 1m or 1h.");
                  time_quantum_ = length;
                });
}

unsigned StoreView::jobs() const { return store_.jobs() != 0 ? store_.jobs() : available_cpus(); }

bool StoreView::wants_counters() const {
  return !events_.empty() && std::ranges::all_of(events_, [](const std::string& event) {
    return event.starts_with(kVmCounterPrefix);
  });
}

SortKeys StoreView::keys(std::vector<const Key*> usual) const {
  SortKeys keys{std::move(usual)};
  if (sort_) keys = parse_store_keys(*sort_, std::move(keys));
  keys.time_quantum = 0;
  return keys;
}

Millis StoreView::period_for(const Coverage& coverage, size_t most) const {
  if (!time_quantum_) return coverage.round_period(most);
  if (*time_quantum_ < coverage.shortest_period())
    throw Error(formatted("--time-quantum is shorter than the agents' intervals of {}",
                          length_text(coverage.interval)),
                "Give at least that, or leave it out.");
  return *time_quantum_;
}

StoreSums StoreView::ask(const StoreSelection& selection, SortKeys keys, bool call_chains) {
  check_selected_times(selection);
  const bool chooses_period = keys.has(kUtcTimeKey) && keys.time_quantum == 0;
  if (chooses_period)
    keys.time_quantum = nanos_in(
        time_quantum_ ? *time_quantum_ : period_for(survey(selection).coverage, kUsualPeriodCount));
  const CleanupOnSignals cleanup;
  if (!reader_) reader_.emplace(store_.address(), store_.engine());
  Answer answer = reader_->ask({selection, keys, events_, call_chains});

  const size_t known = bad_files_.size();
  for (const std::string& sentence : answer.bad_files) {
    if (bad_files_.insert(sentence).second && bad_files_.size() <= kMostBadFilesNamed)
      print_note(sentence);
  }
  if (bad_files_.size() > std::max(known, kMostBadFilesNamed))
    print_note(formatted("In all, {} files were left out.", bad_files_.size()));
  for (const std::string& note : answer.notes) {
    if (notes_.insert(note).second) print_note(note);
  }
  StoreSums sums{std::move(keys), std::move(answer.profile),
                 Coverage(std::move(answer.hosts), selection, now_), std::move(answer.label_names)};
  if (chooses_period) std::ignore = period_for(sums.coverage, kUsualPeriodCount);
  return sums;
}

std::string StoreView::heading() const {
  std::string text = formatted("# Store: {}\n", printable(address().text()));
  if (!selection_.where.empty()) text += formatted("# Where: {}\n", conditions_text(selection_));
  return text;
}

PageFrame StoreView::frame(const StoreSums& sums, const StoreSelection& selection) const {
  PageFrame frame;
  frame.title = printable(base_name(address().text()));
  if (!selection.where.empty()) frame.title += formatted(" where {}", conditions_text(selection));
  frame.facts = sums.facts();
  if (!bad_files_.empty())
    frame.warnings.push_back(formatted("Left out {} of the store, as damaged or foreign.",
                                       counted(bad_files_.size(), "file")));
  if (std::string gaps = sums.gaps(); !gaps.empty()) {
    // A page shows only the first line, until it is opened.
    const auto& hosts = sums.coverage.hosts;
    const auto lacking =
        std::ranges::count_if(hosts, [](const Coverage::Host& host) { return !host.gaps.empty(); });
    gaps.insert(kGapsHeading.size(),
                formatted(" {} of {}", lacking, counted(hosts.size(), "host")));
    frame.warnings.push_back(std::move(gaps));
  }
  if (const u64 lost = sums.profile.losses.samples; lost > 0)
    frame.warnings.push_back(formatted("The agents lost {}.", counted(lost, "sample")));
  frame.warnings.insert(frame.warnings.end(), notes_.begin(), notes_.end());
  return frame;
}

mode_t StoreView::guard_output(const std::string& output) const {
  const StoreAddress store = address();
  struct stat own {};
  struct stat above {};
  const std::string path = output == "-" ? "" : find_destination(output).path;
  if (path.ends_with(".parquet") && !store.is_s3() && ::stat(store.path.c_str(), &own) == 0 &&
      ::stat((parent_directory(path) + "..").c_str(), &above) == 0 && is_same_inode(own, above))
    throw Error(formatted("'{}' is among the store's own files", printable(output)),
                "Send the output to another directory.");
  return reperf::guard_output(output, {});
}

std::string conditions_text(const StoreSelection& selection) {
  std::vector<std::string> parts;
  parts.reserve(selection.where.size());
  for (const LabelCondition& each : selection.where)
    parts.push_back(
        formatted("{}{}={}", each.key, each.is_negated ? "!" : "", printable(each.value)));
  return join(parts, ", ");
}

bool fits_page_in_full(const StoreSums& survey) {
  // Each may then need a cell of its own, and a page of more takes long to open.
  constexpr u64 kMostSamples = 5'000'000;
  u64 samples = 0;
  for (const ProfileEvent& event : survey.profile.events) samples += event.total.samples;
  return samples <= kMostSamples;
}

SortKeys with_store_labels(SortKeys keys, const std::vector<std::string>& label_names,
                           bool in_full) {
  if (!in_full) return keys.with({&kCommKey, &kStateKey});
  const u64 quantum = keys.time_quantum;
  std::string words = formatted("+host,{}", join(kRowLabels, ","));
  for (const std::string& name : label_names) {
    if (is_label_name(name) && !is_one_of(name, "sym symbol dso time")) words += ',' + name;
  }
  keys = parse_store_keys(words, std::move(keys));
  keys.time_quantum = quantum;
  return keys;
}

Error nothing_sampled(const StoreSums& sums, std::string_view selection) {
  return Error(formatted("{} has no samples: {}", selection, hosts_text(sums.coverage)),
               "Nothing ran then, or no row has those labels; 'reperf fleet report --sort "
               "host,comm' shows what there is.");
}

}  // namespace reperf
