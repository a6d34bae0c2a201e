#include "output/report/report_json.h"

#include <cmath>

#include "analysis/profile/profile.h"
#include "base/text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

class ReportJson {
 public:
  ReportJson(const Profile& profile, const HistogramOptions& options, Grain grain, JsonWriter& json)
      : profile_(profile), options_(options), grain_(grain), json_(json) {}

  void write_row(const Histogram& histogram, const Row& row, u32 member) {
    const Figures& figures = histogram.figures(row, member);
    const auto percent = [&](u64 period) {
      return percent_of(period, histogram.totals[member].period);
    };
    json_.key("samples").value(figures.self.samples);
    json_.key("period").value(figures.self.period);
    json_.key("percent").value(percent(figures.self.period));
    if (options_.children) {
      json_.key("children_period").value(figures.total_period);
      json_.key("children_percent").value(percent(figures.total_period));
    }
    for (const Key* key : options_.keys)
      write_key(*key, histogram.value(profile_, *key, row, member));
    if (!histogram.metrics.empty()) write_metrics(histogram, row);
    if (options_.call_trees && member == 0) write_tree("call_tree", histogram.trees[row.tree]);
  }

 private:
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
    json_.key(key.number_field);
    key.in_row == InRow::mean ? json_.value(static_cast<double>(value.number) / kMeanScale)
                              : json_.value(value.number);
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
              json_.value(graph_frame_text(profile_, profile_.place(frame), grain_));
          });
          if (!node.counts.empty()) write_counts(node.counts);
          json_.key("samples").value(node.total.samples);
          json_.key("period").value(node.total.period);
          write_tree("branches", node.children);
        });
      }
    });
  }

  const Profile& profile_;
  const HistogramOptions& options_;
  Grain grain_;
  JsonWriter& json_;
};

}  // namespace

void write_report_json(const Sink& sink, const Profile& profile,
                       const std::vector<Histogram>& histograms, const HistogramOptions& options,
                       const ReportStyle& style) {
  TextBuffer out;
  JsonWriter json(out);
  ReportJson writer(profile, options, style.graph.grain, json);
  const auto write_event = [&](const Histogram& histogram, u32 member) {
    const Weight& total = histogram.totals[member];
    json.key("event").value(profile.events[raw(histogram.events.first) + member].name);
    json.key("samples").value(total.samples);
    json.key("period").value(total.period);
    json.key("rows").array([&] {
      for (const Row& row : histogram.rows) {
        const Figures& figures = histogram.figures(row, member);
        if (100 * static_cast<double>(figures.total_period) <
            static_cast<double>(total.period) * style.min_percent)
          continue;
        if (figures.total_period > 0 || figures.self.samples > 0)
          json.object([&] { writer.write_row(histogram, row, member); });
        if (out.size() > 64 * kKiB) out.flush_to(sink);
      }
    });
  };
  json.object([&] {
    json.key("lost_samples").value(profile.losses.samples);
    json.key("events").array([&] {
      for (const Histogram& histogram : histograms) {
        for (u32 member = 0; member < histogram.events.count; ++member)
          json.object([&] { write_event(histogram, member); });
      }
    });
  });
  out.put('\n');
  out.flush_to(sink);
}

}  // namespace reperf
