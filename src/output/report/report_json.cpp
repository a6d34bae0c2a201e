#include "output/report/report_json.h"

#include "analysis/profile/named_profile.h"
#include "base/text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

class ReportJson {
 public:
  ReportJson(const Session& session, const Profile& profile, const HistogramOptions& options,
             JsonWriter& json)
      : session_(session), profile_(profile), options_(options), json_(json) {}

  void write_row(const Histogram& histogram, const Row& row, u32 member) {
    const Figures& figures = histogram.figures(row, member);
    const auto percent = [&](u64 period) {
      return 100.0 * static_cast<double>(period) /
             static_cast<double>(std::max<u64>(1, histogram.totals[member].period));
    };
    json_.key("samples").value(figures.self.samples);
    json_.key("period").value(figures.self.period);
    json_.key("percent").value(percent(figures.self.period));
    if (options_.children) {
      json_.key("children_period").value(figures.total_period);
      json_.key("children_percent").value(percent(figures.total_period));
    }
    for (const SortKey key : options_.keys) write_key(key, histogram, row);
    if (options_.call_trees && member == 0) write_tree("call_tree", histogram.trees[row.tree]);
  }

 private:
  [[nodiscard]] std::string name_of(const Place& place) const {
    return place.named() ? std::string(place_name(session_.binaries(), place))
                         : prefixed_hex(place.offset);
  }

  void write_key(SortKey key, const Histogram& histogram, const Row& row) {
    const Binary& binary = session_.binaries()[row.place.binary];
    switch (key) {
      case SortKey::comm: return json_.key("comm").value(histogram.comms[row.comm]);
      case SortKey::pid:
        if (!options_.sorts_by(SortKey::comm)) json_.key("comm").value(histogram.comms[row.comm]);
        return json_.key("tid").value(raw(row.tid));
      case SortKey::cpu: return json_.key("cpu").value(raw(row.cpu));
      case SortKey::cgroup: return json_.key("cgroup").value(session_.history().name(row.cgroup));
      case SortKey::dso: return json_.key("dso").value(binary.short_name());
      case SortKey::source_line:
        return json_.key("srcline").value(
            place_source(session_.binaries(), row.place, SourceGrain::line));
      case SortKey::source_file:
        return json_.key("srcfile").value(
            place_source(session_.binaries(), row.place, SourceGrain::file));
      case SortKey::symbol:
        json_.key("mode").value(cpu_mode_name(binary.identity().mode));
        json_.key("symbol").value(name_of(row.place));
    }
  }

  void write_tree(std::string_view name, const std::vector<CallNode>& nodes) {
    json_.key(name).array([&] {
      for (const CallNode& node : nodes) {
        json_.object([&] {
          json_.key("symbols").array([&] {
            for (const PlaceId frame : node.frames) json_.value(name_of(profile_.place(frame)));
          });
          json_.key("samples").value(node.total.samples);
          json_.key("period").value(node.total.period);
          write_tree("branches", node.children);
        });
      }
    });
  }

  const Session& session_;
  const Profile& profile_;
  const HistogramOptions& options_;
  JsonWriter& json_;
};

}  // namespace

void write_report_json(const Sink& sink, const Session& session, const Profile& profile,
                       const std::vector<Histogram>& histograms, const HistogramOptions& options,
                       const ReportStyle& style) {
  TextBuffer out;
  JsonWriter json(out);
  ReportJson writer(session, profile, options, json);
  const auto write_event = [&](const Histogram& histogram, u32 member) {
    const Weight& total = histogram.totals[member];
    json.key("event").value(
        session.recording().events[EventIndex{raw(histogram.events.first) + member}].name);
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
    json.key("lost_samples").value(session.counts().lost());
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
