#include <cmath>

#include "base/strings/formatted.h"
#include "cli/commands/fleet/fleet.h"
#include "cli/commands/fleet/store_view.h"
#include "cli/commands/views/diff_page.h"
#include "cli/shared/export/exporting.h"
#include "cli/syntax/choices.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"
#include "fleet/views/coverage_text.h"
#include "output/export/flame_svg.h"
#include "output/page/profile_page.h"
#include "output/report/diff_json.h"

namespace reperf {
namespace {

constexpr std::array<std::string_view, 2> kSideNames{"before", "after"};
constexpr std::array<std::string_view, 2> kSideHeadings{"Before", "After"};

constexpr auto kFleetDiffOrders = word_table<DiffMeasure>(
    "order", {{"rate", DiffMeasure::absolute_delta}, {"total", DiffMeasure::weighted}});

bool allows_values_of(const LabelCondition& condition, std::string_view key) {
  return !condition.is_negated && condition.key == key;
}

/// The intersection of the two selections.
StoreSelection narrowed(StoreSelection common, const StoreSelection& own) {
  if (own.since) common.since = std::max(*own.since, common.since.value_or(UtcTime::min()));
  if (own.until) common.until = std::min(*own.until, common.until.value_or(UtcTime::max()));
  // Of several values for one key any will do, so both lists together would widen the selection.
  for (const LabelCondition& condition : own.where) {
    const auto is_rival = [&](const LabelCondition& other) {
      return !condition.is_negated && allows_values_of(other, condition.key);
    };
    if (std::ranges::any_of(common.where, is_rival))
      throw Error(formatted("both --where and a side choose the values of {}", condition.key),
                  "Give that key only to --before and --after.");
  }
  common.where.insert(common.where.end(), own.where.begin(), own.where.end());
  return common;
}

/// What sets a side apart; empty if nothing does.
std::string side_text(const StoreSelection& own) {
  std::vector<std::string> parts;
  if (!own.where.empty()) parts.push_back(conditions_text(own));
  if (own.since) parts.push_back("since " + iso_time_text(*own.since));
  if (own.until) parts.push_back("until " + iso_time_text(*own.until));
  return join(parts, ", ");
}

/// A counter's samples are only its readings, which would make any change seem to be noise.
void count_each_rise_as_sample(Profile& profile) {
  for (Stack& stack : profile.stacks) {
    ProfileEvent& event = profile.events[raw(stack.origin.event)];
    if (!event.name.starts_with(kVmCounterPrefix)) continue;
    const u64 samples = event.unit == WeightUnit::count
                            ? std::max(stack.weight.samples, stack.weight.period)
                            : as_clock_ticks(stack.weight).samples;
    event.total.samples += samples - std::exchange(stack.weight.samples, samples);
  }
}

/// One run of `fleet diff`.
class FleetDiff {
 public:
  OptionTable options() {
    auto& [before, after] = own_;
    return OptionTable{
               view_.condition_option("before", "The first selection has this label, as in --where",
                                      before),
               view_.time_option("before-since", "It starts at this time", before.since),
               view_.time_option("before-until", "It ends at this time", before.until),
               view_.condition_option("after", "The second selection has this label", after),
               view_.time_option("after-since", "It starts at this time", after.since),
               view_.time_option("after-until", "It ends at this time", after.until)} +
           view_.options("Match by these (default: dso,sym)", false) +
           OptionTable{text_option("o,output", "FILE",
                                   "Write a page to FILE.html, or a picture to FILE.svg",
                                   output_)} +
           noting_use({choice_option(
                           "order", "CHANGE",
                           "First the largest change of rate, or the largest growth in total: {}",
                           kFleetDiffOrders, measure_),
                       percent_option(
                           "percent-limit",
                           "Leave out rows below this share on both sides (default: 0.01 in text "
                           "without --sort)",
                           min_percent_),
                       separator_option(style_.separator),
                       flag("q,quiet", "Print only the rows", style_.quiet),
                       flag("json", "Print JSON", json_)},
                      shapes_text_);
  }

  int run() {
    settle();
    if (output_) {
      write_file(*output_);
    } else {
      ask(style_.keys, false);
      print_rows();
    }
    return view_.status();
  }

 private:
  void settle() {
    std::ignore = view_.address();
    if (side_text(own_[0]) == side_text(own_[1]))
      throw Error("the two selections are the same",
                  "Tell them apart, as with --before release=1.2 --after release=1.3, or "
                  "--before-until 1h --after-since 1h.");
    if (output_ && shapes_text_)
      throw Error("-o writes a page or a picture, and not a table",
                  "Leave out --order, --percent-limit, -t, -q and --json.");
    if (json_ && style_.separator)
      throw Error("--json and --field-separator exclude each other", "Use one of them.");
    style_.keys =
        view_.wants_counters() ? view_.keys({&kVmKey}) : view_.keys({&kBinaryKey, &kSymbolKey});
    if (style_.keys.has(kUtcTimeKey))
      throw Error("rows cannot be matched by their times",
                  "Leave time out of --sort, and choose periods with --before-since and the like.");
    style_.shows_rates = true;
    for (size_t side = 0; side < 2; ++side) {
      selections_[side] = narrowed(view_.selection(), own_[side]);
      const std::string text = side_text(own_[side]);
      style_.files.push_back(text.empty() ? "all" : text);
    }
  }

  StoreSums ask_side(size_t side, const SortKeys& keys, bool call_chains) try {
    StoreSums sums = view_.ask(selections_[side], keys, call_chains);
    if (sums.profile.stacks.empty()) throw nothing_sampled(sums, "it");
    if (!json_) sums.name_empty_labels();
    count_each_rise_as_sample(sums.profile);
    return sums;
  } catch (const Error& error) {
    throw Error(formatted("{} ({}): {}", kSideNames[side], style_.files[side], error.what()),
                error.fix());
  }

  void ask(const SortKeys& keys, bool call_chains) {
    for (size_t side = 0; side < 2; ++side) sides_.push_back(ask_side(side, keys, call_chains));
    comparisons_ = compare_profiles(sides_[0].profile, sides_[1].profile, style_.keys);
    if (comparisons_.empty())
      throw Error("the two selections have no event in common",
                  "'reperf fleet report' shows each one's.");
  }

  [[nodiscard]] std::string watched_text(size_t side) const {
    const StoreSums& sums = sides_[side];
    return formatted("{} watched in all; in each of those seconds, {}",
                     length_text(sums.coverage.watched),
                     event_totals_text(sums.profile, seconds_in(sums.coverage.watched)));
  }

  /// A warning if one side was watched longer than the other; otherwise empty.
  [[nodiscard]] std::string caution() const {
    const double ratio =
        seconds_in(sides_[1].coverage.watched) / seconds_in(sides_[0].coverage.watched);
    if (std::abs(ratio - 1) < 0.01) return {};
    return formatted(
        "The second side was watched {:.3g} times as long as the first, which affects the totals.",
        ratio);
  }

  [[nodiscard]] std::string heading() const {
    std::string text = view_.heading();
    for (size_t side = 0; side < 2; ++side) {
      const std::vector<std::string> facts = sides_[side].facts();
      text += formatted("# {}: {}\n#   {}\n#   {}; {}\n#   {}\n", kSideHeadings[side],
                        style_.files[side], facts[0], facts[1], facts[2], watched_text(side));
      if (const std::string gaps = sides_[side].gaps("#   "); !gaps.empty()) text += gaps + '\n';
    }
    if (!caution().empty()) text += formatted("# {}\n", caution());
    if (std::ranges::any_of(sides_[0].profile.events, is_cpu_time))
      text +=
          "# ms/s is per CPU second of a side, whatever its hosts and minutes; (s) is in total.\n";
    return text + "#\n";
  }

  void print_rows() {
    const double least = min_percent_.value_or(json_ || view_.is_sorted() ? 0 : kUsualFleetPercent);
    std::vector<ComparisonSet> sets;
    size_t hidden = 0;
    for (Comparison& comparison : comparisons_) {
      hidden += std::erase_if(comparison.rows, [&](const ComparedRow& row) {
        return std::max(comparison.share(row, 0), comparison.share(row, 1)) < least;
      });
      sets.emplace_back().push_back(std::move(comparison));
      arrange_rows(sets.back(), {.measure = measure_});
    }
    if (json_) {
      style_.write_scope = [this](JsonWriter& json) {
        for (size_t side = 0; side < 2; ++side) {
          json.key(kSideNames[side]).object([&] {
            write_coverage_json(json, sides_[side].coverage, sides_[side].profile);
          });
        }
      };
      return print(diff_json(sets, style_));
    }
    if (!style_.quiet) print(heading());
    for (const ComparisonSet& set : sets) print(diff_text(set, style_));
    if (style_.quiet && !caution().empty()) print_note(caution());
    if (hidden > 0 && !min_percent_) print_note(kUsualFleetPercentNote);
  }

  void write_file(const std::string& output) {
    const std::string name = lower_case(output);
    const bool is_page = name.ends_with(".html") || name.ends_with(".htm");
    if (!is_page && !name.ends_with(".svg"))
      throw Error(formatted("'{}' is neither a page nor a picture", printable(output)),
                  "End its name in .html or .svg. Text and --json go to standard output.");
    const mode_t mode = view_.guard_output(output);
    SortKeys keys = style_.keys;
    if (is_page) {
      const std::array surveys{ask_side(0, {}, false), ask_side(1, {}, false)};
      // A label that only one side has cannot be asked of the other.
      std::vector<std::string> shared;
      std::ranges::set_intersection(surveys[0].label_names, surveys[1].label_names,
                                    std::back_inserter(shared));
      keys = with_store_labels(keys, shared, std::ranges::all_of(surveys, fits_page_in_full));
    }
    ask(keys, true);
    if (!caution().empty()) print_note(caution());
    write_export(output, mode,
                 [&](const Sink& sink) { is_page ? write_both_page(sink) : write_picture(sink); });
  }

  void write_both_page(const Sink& sink) {
    std::vector<PageFrame> frames;
    std::vector<Profile> profiles;
    for (size_t side = 0; side < 2; ++side) {
      frames.push_back(view_.frame(sides_[side], selections_[side]));
      frames.back().facts.push_back(watched_text(side));
      profiles.push_back(std::move(sides_[side].profile));
    }
    if (!caution().empty()) frames[0].warnings.insert(frames[0].warnings.begin(), caution());
    const PageOfStore store;
    write_diff_page(sink, frames, std::move(profiles), comparisons_, style_, &store);
  }

  void write_picture(const Sink& sink) {
    const Comparison& first = comparisons_[0];
    if (comparisons_.size() > 1)
      print_note(formatted("The picture holds one event, here '{}'; --event chooses another.",
                           first.event));
    const auto name = [&](size_t side) {
      return formatted("{}; {} watched", style_.files[side],
                       length_text(sides_[side].coverage.watched));
    };
    write_comparison_svg(
        sink,
        overlay(std::move(sides_[0].profile), std::move(sides_[1].profile), first, style_.keys),
        first, {name(0), name(1)});
  }

  StoreView view_;
  /// What each side adds to the common selection, and the result.
  std::array<StoreSelection, 2> own_;
  std::array<StoreSelection, 2> selections_;
  DiffStyle style_;
  DiffMeasure measure_ = DiffMeasure::absolute_delta;
  std::optional<double> min_percent_;
  std::optional<std::string> output_;
  bool json_ = false;
  bool shapes_text_ = false;
  std::vector<StoreSums> sides_;
  std::vector<Comparison> comparisons_;
};

}  // namespace

Command fleet_diff_command() {
  const auto diff = std::make_shared<FleetDiff>();
  return {.usage = "--from DEST --before KEY=VALUE --after KEY=VALUE [OPTIONS]",
          .description =
              "Compares two selections of a store, per CPU second and in total. --since, --until "
              "and\n--where apply to both.",
          .options = diff->options(),
          .run = [diff](const Invocation&) { return diff->run(); }};
}

}  // namespace reperf
