#include "base/strings/formatted.h"
#include "cli/commands/fleet/fleet.h"
#include "cli/commands/fleet/store_view.h"
#include "cli/shared/input/unused_options.h"
#include "cli/shared/views/browsing.h"
#include "cli/shared/views/call_graph_option.h"
#include "cli/shared/views/table_options.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"
#include "fleet/views/coverage_text.h"
#include "fleet/views/watched_rows.h"
#include "output/report/report_json.h"
#include "output/report/table_text.h"
#include "output/terminal/screen.h"

namespace reperf {
namespace {

/// One run of `fleet report`.
class FleetReport {
 public:
  OptionTable options() {
    OptionTable shapes = without(table_options(rows_, style_), "group-sort-idx");
    option_named(shapes, "hierarchy").help = "Make each key a level of rows";
    Option graph = call_graph_option({style_.graph, rows_, call_trees_, order_});
    graph.help =
        "Add call graphs. Any of graph|fractal|flat|folded, THRESHOLD, LIMIT, caller|callee, "
        "percent|period|count";
    const OptionTable for_text{
        without_effect("stdio", "Print text, even on a terminal; so do the next options, up to -q"),
        flag("json", "Print one JSON object", json_), separator_option(style_.separator),
        color_option(style_.colors)};
    const OptionTable also_for_browser{
        graph,
        {"G,inverted", Takes::nothing, "", "The same as -g caller",
         [this](std::string_view) {
           order_ = ChainOrder::caller;
           call_trees_ = call_trees_.value_or(true);
         }},
        flag("n,show-nr-samples", "Add a column with the number of samples", style_.show_samples),
        flag("show-total-period", "Add a column with the sum of their periods", style_.show_period),
        valued(
            "percent-limit", "PERCENT",
            "Leave out rows and branches below this share (default: 0.01 in text without --sort)",
            [this](std::string_view text) {
              rows_.min_branch_percent = style_.min_percent = parse_percent(text);
            })};
    return view_.options("Group by these (default: dso,sym), as text unless --tui is given") +
           OptionTable{view_.time_quantum_option()} + noting_use(for_text, wants_text_) +
           noting_use(also_for_browser + shapes, shapes_rows_) +
           noting_use({flag("q,quiet", "Print only the rows", style_.quiet)}, wants_text_) +
           OptionTable{
               flag("tui", "Open the browser, which is the default on a terminal", wants_browser_),
               flag("children", "Add callees to their callers (default with -g; --no-children)",
                    children_),
               text_option("symbol-filter", "TEXT",
                           "Only rows of functions with this in their names", rows_.symbol_part)};
  }

  int run(const OptionNames& typed) {
    check_browser_wanted(wants_browser_, wants_text_);
    const bool browses = wants_browser_ || (!wants_text_ && !shapes_rows_ && !view_.is_sorted() &&
                                            Screen::is_available());
    settle_rows(browses);
    style_.added_figures = [this](const Profile& profile, const Histogram& table) {
      return watched_->figures(profile, table, children_.value_or(false));
    };
    browses ? browse_sums(typed) : print_sums(typed);
    return view_.status();
  }

 private:
  /// Periods are read in their order, and not by their weights.
  static SortKeys in_time_order(SortKeys keys) {
    const auto time = std::ranges::find(keys.order, Field{&kUtcTimeKey});
    const bool leads = time != keys.order.end() &&
                       std::all_of(keys.order.begin(), time,
                                   [](const Field& field) { return field.key == &kHostKey; });
    keys.before_weight = leads ? static_cast<size_t>(time - keys.order.begin()) + 1 : 0;
    return keys;
  }

  void settle_rows(bool browses) {
    if (style_.graph.grain != Grain::function || style_.graph.of_branches)
      throw Error("a store has only the names of functions",
                  "Leave srcline, address and branch out of -g.");
    rows_.keys = in_time_order(view_.wants_counters() ? view_.keys({&kHostKey, &kVmKey})
                                                      : view_.keys({&kBinaryKey, &kSymbolKey}));
    if (view_.has_time_quantum() && !rows_.keys.has(kUtcTimeKey) && !browses)
      throw Error("--time-quantum is for the sort key time", "Add --sort time.");
    rows_.call_trees = call_trees_.value_or(false);
    rows_.children =
        children_.value_or(rows_.call_trees && !rows_.hierarchy && !rows_.keys.of_frames().empty());
    children_ = rows_.children;
    rows_.order = order_.value_or(rows_.children ? ChainOrder::caller : ChainOrder::callee);
    rows_.grouping = Grouping::none;
    rows_.jobs = view_.jobs();
  }

  /// Replaces the sums, unless it throws.
  const Profile& ask(const SortKeys& keys, bool call_chains) {
    // The filter needs the names of functions, even if no column has them.
    auto sums = std::make_unique<StoreSums>(
        view_.ask(view_.selection(), rows_.symbol_part.empty() ? keys : keys.with({&kSymbolKey}),
                  call_chains));
    watched_ = std::make_unique<WatchedRows>(sums->coverage, sums->keys);
    sums_ = std::move(sums);
    watched_->add_empty_rows(sums_->profile);
    if (!json_) sums_->name_empty_labels();
    return sums_->profile;
  }

  [[nodiscard]] std::string heading() const {
    const std::vector<std::string> facts = sums_->facts();
    std::string text = view_.heading();
    text += formatted("# Time:  {}{}\n# Hosts: {}\n# Total: {}\n", facts[0],
                      sums_->keys.has(kUtcTimeKey)
                          ? ", by " + length_text(Millis(sums_->keys.time_quantum / kNanosPerMilli))
                          : "",
                      facts[1], facts[2]);
    const std::string gaps = sums_->gaps("# ");
    return gaps.empty() ? text : text + gaps + '\n';
  }

  void print_sums(const OptionNames& typed) {
    if (json_) note_unused_by_json(typed);
    const bool limits_unasked = !json_ && !view_.is_sorted() && !view_.wants_counters() &&
                                rows_.symbol_part.empty() && !typed.contains("percent-limit");
    if (limits_unasked) style_.min_percent = kUsualFleetPercent;
    if (!json_) settle_threshold(style_.graph, rows_.min_branch_percent);
    style_.graph.colors = style_.colors;
    const Profile& profile = ask(rows_.keys, rows_.children || rows_.call_trees);
    const std::vector<Histogram> tables = build_histograms(profile, rows_);
    if (profile.stacks.empty())
      print_note("No sample is in this selection: nothing ran, or no row has those labels.");
    if (json_) {
      style_.write_scope = [&](JsonWriter& json) {
        write_coverage_json(json, sums_->coverage, profile);
      };
      return write_report_json(print, profile, tables, rows_, style_);
    }
    if (!style_.quiet) print(heading());
    write_report(print, profile, tables, rows_, style_);
    const bool hides_rows =
        limits_unasked && std::ranges::any_of(tables, [&](const Histogram& table) {
          return !table.rows.empty() && !is_shown(table.rows.back(), table, style_);
        });
    if (hides_rows) print_note(kUsualFleetPercentNote);
    if (const std::string gaps = sums_->gaps(); style_.quiet && !gaps.empty()) print_note(gaps);
  }

  void browse_sums(const OptionNames& typed) {
    check_graphs_for_browser(style_.graph);
    const auto read = [this](const SortKeys& keys) -> const Profile& {
      return ask(keys, call_trees_.value_or(!keys.of_frames().empty()));
    };
    const Profile& profile = read(rows_.keys);
    if (profile.stacks.empty()) throw nothing_sampled(*sums_, "the selection");
    const std::vector<std::string> label_names = sums_->label_names;
    const PageFrame frame = view_.frame(*sums_, view_.selection());

    BrowserOptions options;
    options.table.rows = rows_;
    options.table.style = style_;
    options.table.order = order_;
    if (typed.contains("call-graph")) options.table.min_relative_percent = rows_.min_branch_percent;
    options.table.scope = formatted("({}; {})", frame.facts[2], frame.facts[1]);
    StoreGrouping& grouping = options.table.store.emplace();
    grouping.parse = [](std::string_view text, SortKeys usual) {
      SortKeys keys = in_time_order(parse_store_keys(text, std::move(usual)));
      keys.time_quantum = 0;
      return keys;
    };
    grouping.key_names = {"symbol", "dso", "time", "host"};
    grouping.key_names.insert(grouping.key_names.end(), kRowLabels.begin(), kRowLabels.end());
    grouping.key_names.insert(grouping.key_names.end(), label_names.begin(), label_names.end());
    options.read_again = [&](const ProfileOptions& wanted) -> const Profile& {
      return read(wanted.keys);
    };

    Browser browser(std::move(options));
    browser.show(profile);
    std::vector<std::string> notes{frame.title, join(frame.facts, "\n")};
    notes.insert(notes.end(), frame.warnings.begin(), frame.warnings.end());
    browser.set_notes(std::move(notes));
    browser.announce(formatted("{}.{}", frame.facts[0],
                               !sums_->gaps().empty()    ? " The data have gaps: press n."
                               : !frame.warnings.empty() ? " Some data are missing: press n."
                                                         : ""));
    Screen().run(browser);
  }

  StoreView view_;
  HistogramOptions rows_;
  ReportStyle style_;
  std::optional<bool> children_;
  std::optional<bool> call_trees_;
  std::optional<ChainOrder> order_;
  bool json_ = false;
  bool wants_text_ = false;
  bool wants_browser_ = false;
  /// Options were given that give text unless the browser is asked for.
  bool shapes_rows_ = false;
  std::unique_ptr<StoreSums> sums_;
  std::unique_ptr<WatchedRows> watched_;
};

}  // namespace

Command fleet_report_command() {
  const auto report = std::make_shared<FleetReport>();
  return {.usage = "--from DEST [OPTIONS]",
          .description = "Shows where the time of a store's hosts went, heaviest first.",
          .options = report->options(),
          .run = [report](const Invocation& call) { return report->run(call.typed_options()); }};
}

}  // namespace reperf
