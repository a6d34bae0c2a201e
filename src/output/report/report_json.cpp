#include "output/report/report_json.h"

#include <cmath>

#include "analysis/profile/profile.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/report/table_fields.h"
#include "output/text/json.h"

namespace reperf {
namespace {

class ReportJson {
 public:
  ReportJson(const Sink& sink, const Profile& profile, const HistogramOptions& options,
             const ReportStyle& style)
      : sink_(sink), profile_(profile), options_(options), style_(style) {
    for (const Field& field : table_fields(options, style)) {
      if (field.figure > Figure::children && field.figure < Figure::samples)
        further_shares_.push_back(field.figure);
    }
  }

  void write(const std::vector<Histogram>& histograms) {
    json_.object([&] {
      if (style_.write_scope) style_.write_scope(json_);
      json_.key("lost_samples").value(profile_.losses.samples);
      json_.key("events").array([&] {
        for (const Histogram& histogram : histograms) {
          for (u32 member = 0; member < histogram.events.count; ++member)
            json_.object([&] { write_event(histogram, member); });
        }
      });
    });
    out_.put('\n');
    out_.flush_to(sink_);
  }

 private:
  void write_event(const Histogram& histogram, u32 member) {
    const Weight& total = histogram.totals[member];
    if (style_.added_figures) added_ = style_.added_figures(profile_, histogram);
    json_.key("event").value(histogram.events_in(profile_)[member].name);
    json_.key("samples").value(total.samples);
    json_.key("period").value(total.period);
    json_.key("rows").array([&] {
      if (options_.hierarchy) return write_outline(histogram, member, histogram.outline);
      std::vector<const Row*> rows;
      for (const Row& row : histogram.rows) {
        if (is_listed(histogram, row, member)) rows.push_back(&row);
      }
      order_for(member, histogram, rows, [](const Row* row) { return row; });
      for (const Row* row : rows)
        json_.object([&] { write_row(histogram, *row, member, options_.keys.list); });
    });
  }

  /// A group's table is in its leader's order. Here each event has rows of its own, so they go by
  /// its own weights, unless the user chose an order.
  template <class Item, class RowOf>
  void order_for(u32 member, const Histogram& histogram, std::vector<Item>& items,
                 RowOf row_of) const {
    if (member == 0 || options_.keys.before_weight > 0 || options_.sorted_member != 0 ||
        options_.latency == LatencyUse::first)
      return;
    std::ranges::stable_sort(items, std::greater(), [&](const Item& item) {
      return histogram.figures(*row_of(item), member).total_period;
    });
  }

  /// `rows` starts at the highest of its levels.
  void write_outline(const Histogram& histogram, u32 member, std::span<const OutlineRow> rows) {
    if (rows.empty()) return;
    const u32 depth = rows[0].depth;
    const Histogram& level = histogram.level(depth);
    std::vector<std::span<const OutlineRow>> branches;
    while (!rows.empty()) {
      const auto next = std::ranges::find(rows.subspan(1), depth, &OutlineRow::depth);
      branches.emplace_back(rows.begin(), next);
      rows = {next, rows.end()};
    }
    order_for(member, level, branches, [&](auto branch) { return &level.rows[branch[0].index]; });
    for (const std::span<const OutlineRow> branch : branches) {
      const OutlineRow top = branch[0];
      const std::span<const OutlineRow> below = branch.subspan(1);
      if (!is_listed(level, level.rows[top.index], member)) continue;
      std::vector<const Key*> keys = histogram.level_keys[top.depth];
      std::ranges::copy_if(options_.keys, std::back_inserter(keys),
                           [&](const Key* key) { return options_.sums(*key); });
      json_.object([&] {
        write_row(level, level.rows[top.index], member, keys);
        if (!below.empty())
          json_.key("rows").array([&] { write_outline(histogram, member, below); });
      });
    }
  }

  [[nodiscard]] bool is_listed(const Histogram& histogram, const Row& row, u32 member) const {
    const Figures& figures = histogram.figures(row, member);
    // A row without samples may be there for its added figures.
    return (figures.total_period > 0 || figures.self.samples > 0 || !added_.empty()) &&
           100 * static_cast<double>(figures.total_period) >=
               static_cast<double>(histogram.totals[member].period) * style_.min_percent;
  }

  void write_row(const Histogram& histogram, const Row& row, u32 member,
                 std::span<const Key* const> keys) {
    if (out_.size() > 64 * kKiB) out_.flush_to(sink_);
    const Figures& figures = histogram.figures(row, member);
    const auto percent = [&](Figure figure) {
      return percent_of(histogram.amount(figure, row, member), histogram.whole(figure, member));
    };
    json_.key("samples").value(figures.self.samples);
    json_.key("period").value(figures.self.period);
    json_.key("percent").value(percent(Figure::overhead));
    if (options_.children) {
      json_.key("children_period").value(figures.total_period);
      json_.key("children_percent").value(percent(Figure::children));
    }
    for (const Figure figure : further_shares_)
      json_.key(figure_name(figure)).value(percent(figure));
    write_added(histogram, row);
    for (const Key* key : keys) {
      if (key->in_row == InRow::shares && options_.sums(*key)) {
        write_shares(histogram, *key, row, member);
      } else if (key->trace_field != nullptr) {
        write_trace_field(histogram, *key, row, member);
      } else {
        write_key(*key, histogram.value(profile_, *key, row, member));
      }
    }
    if (!histogram.metrics.empty()) write_metrics(histogram, row);
    if (member > 0) return;
    if (!histogram.sample_times.empty()) {
      json_.key("sample_times_ns").array([&] {
        for (const Timestamp time : histogram.sample_times[row.number]) json_.value(raw(time));
      });
    }
    if (options_.call_trees && (!options_.hierarchy || !histogram.outline.empty()))
      write_tree("call_tree", histogram.trees[row.tree]);
  }

  void write_added(const Histogram& histogram, const Row& row) {
    for (const AddedFigure& figure : added_) {
      if (figure.field.empty()) continue;
      const std::optional<double> value = figure.value(histogram, row);
      value ? json_.key(figure.field).value(*value) : json_.key(figure.field).verbatim("null");
    }
  }

  void write_shares(const Histogram& histogram, const Key& key, const Row& row, u32 member) {
    const std::span<const u64> periods = histogram.sums.of(key, {row.number, member});
    json_.key(formatted("{}_percent", key.name)).object([&] {
      for (size_t index = 0; index < periods.size(); ++index) {
        if (periods[index] == 0) continue;
        json_.key(key.classes[index])
            .value(percent_of(periods[index], histogram.totals[member].period));
      }
    });
  }

  void write_trace_field(const Histogram& histogram, const Key& key, const Row& row, u32 member) {
    const std::string name = key.heading_for(histogram.events_in(profile_).subspan(member, 1));
    if (name.empty()) return;
    json_.key(formatted("trace.{}", trim(name))).value(histogram.value(profile_, key, row).text);
  }

  void write_metrics(const Histogram& histogram, const Row& row) {
    json_.key("metrics").object([&] {
      for (const BoundMetric& metric : histogram.metrics) {
        if (const double value = histogram.value_of(metric, row); std::isfinite(value))
          json_.key(metric.metric.name).value(value);
      }
    });
  }

  void write_key(const Key& key, const KeyValue& value) {
    if (value.binary != nullptr)
      json_.key("mode").value(cpu_mode_name(value.binary->identity().mode));
    const bool has_own_column =
        &key != &kCommKey && key.text_field == kCommKey.text_field && options_.keys.has(kCommKey);
    if (!key.text_field.empty() && !has_own_column)
      json_.key(key.text_field).value(key.field_text(value));
    if (key.number_field.empty()) return;
    const auto number = static_cast<double>(value.number);
    if (key.in_row == InRow::ratio) {
      if (value.number >= 0) json_.key(key.number_field).value(number / kRatioScale);
      return;
    }
    json_.key(key.number_field);
    key.in_row == InRow::mean ? json_.value(number / kMeanScale) : json_.value(value.number);
  }

  void write_counts(const std::vector<BranchCounts>& of_frames) {
    json_.key("counts").array([&] {
      for (const BranchCounts& counts : of_frames) {
        json_.object([&] {
          json_.key("predicted").value(counts.predicted);
          json_.key("mispredicted").value(counts.mispredicted);
          json_.key("aborts").value(counts.aborts);
          json_.key("cycles").value(counts.mean_cycles());
        });
      }
    });
  }

  void write_tree(std::string_view name, const std::vector<CallNode>& nodes) {
    json_.key(name).array([&] {
      for (const CallNode& node : nodes) {
        json_.object([&] {
          json_.key("symbols").array([&] {
            for (const PlaceId frame : node.frames)
              json_.value(graph_frame_text(profile_, profile_.place(frame), style_.graph.grain));
          });
          if (!node.counts.empty()) write_counts(node.counts);
          json_.key("samples").value(node.total.samples);
          json_.key("period").value(node.total.period);
          write_tree("branches", node.children);
        });
      }
    });
  }

  const Sink& sink_;
  const Profile& profile_;
  const HistogramOptions& options_;
  const ReportStyle& style_;
  /// Those that the text would have columns for, beyond the overhead.
  std::vector<Figure> further_shares_;
  /// Of the event that is being written.
  std::vector<AddedFigure> added_;
  TextBuffer out_;
  JsonWriter json_{out_};
};

}  // namespace

void write_report_json(const Sink& sink, const Profile& profile,
                       const std::vector<Histogram>& histograms, const HistogramOptions& options,
                       const ReportStyle& style) {
  ReportJson(sink, profile, options, style).write(histograms);
}

}  // namespace reperf
