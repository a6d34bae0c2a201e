#include "output/report/table_fields.h"

namespace reperf {
namespace {

std::vector<Figure> usual_figures(const HistogramOptions& options, const ReportStyle& style) {
  const auto is_sorted_by = [&](Figure figure) {
    const std::vector<Field>& order = options.keys.order;
    return std::ranges::find(order, figure, &Field::figure) != order.end();
  };
  // Sorting by only one of overhead and latency leaves the other out.
  const bool by_overhead = is_sorted_by(Figure::overhead);
  const bool by_latency = is_sorted_by(Figure::latency);
  const bool latency_first = options.latency == LatencyUse::first;
  const bool has_latency =
      by_latency || latency_first || (options.latency == LatencyUse::beside && !by_overhead);

  std::vector<Figure> figures;
  const auto add_pair = [&](Figure overhead, Figure latency) {
    if (latency_first) figures.push_back(latency);
    if (by_overhead || !by_latency) figures.push_back(overhead);
    if (has_latency && !latency_first) figures.push_back(latency);
  };
  if (options.children) add_pair(Figure::children, Figure::latency_children);
  add_pair(Figure::overhead, Figure::latency);
  if (options.by_mode)
    figures.insert(figures.end(), kModeFigures.begin(),
                   kModeFigures.begin() + (options.filter.guests ? 4 : 2));
  if (style.show_samples) figures.push_back(Figure::samples);
  if (style.show_period) figures.push_back(Figure::period);
  return figures;
}

}  // namespace

std::vector<Field> table_fields(const HistogramOptions& options, const ReportStyle& style) {
  const SortKeys& keys = options.keys;
  std::vector<Field> fields;
  const auto add = [&](const Field& field) {
    if (std::ranges::find(fields, field) == fields.end()) fields.push_back(field);
  };
  if (!keys.only_fields) {
    for (const Figure figure : usual_figures(options, style)) add({.figure = figure});
  }
  for (const Field& field : keys.fields) add(field);
  for (const Field& field : keys.order) {
    if (field.key == nullptr || keys.has(*field.key)) add(field);
  }
  for (const Key* key : keys) add({key});
  return fields;
}

FigureLook look_of(Figure figure, const HistogramOptions& options) {
  switch (figure) {
    case Figure::children: return {"Children", 8};
    case Figure::latency: return {"Latency", 8};
    case Figure::latency_children: return {"Latency", 7};
    case Figure::kernel: return {"sys", 8};
    case Figure::user: return {"usr", 8};
    case Figure::guest_kernel: return {"guest sys", 9};
    case Figure::guest_user: return {"guest usr", 9};
    case Figure::samples: return {"Samples", 12};
    case Figure::period: return {"Period", 12};
    case Figure::cycles_share: return {"Sampled Cycles%", 15};
    case Figure::cycles: return {"Sampled Cycles", 14};
    case Figure::mean_cycles_share: return {"Avg Cycles%", 11};
    case Figure::mean_cycles: return {"Avg Cycles", 10};
    default: return {options.children && !options.keys.only_fields ? "Self" : "Overhead", 8};
  }
}

std::string_view color_for(double percent) {
  if (percent >= kHotShare) return "\033[31m";
  return percent > kWarmShare ? "\033[32m" : "";
}

}  // namespace reperf
