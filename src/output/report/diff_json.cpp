#include "output/report/diff_json.h"

#include "base/strings/formatted.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

void write_diff_total(JsonWriter& json, const Comparison& comparison, size_t side) {
  json.key("samples").value(comparison.totals[side].samples);
  json.key("period").value(comparison.totals[side].period);
  json.key("lost_samples").value(comparison.losses[side].samples);
}

void write_diff_side(JsonWriter& json, const Comparison& comparison, const ComparedRow& row,
                     size_t side, const DiffStyle& style) {
  json.key("period").value(row.weights[side].period);
  json.key("percent").value(comparison.share(row, side));
  if (style.shows_rates && comparison.unit == WeightUnit::nanoseconds)
    json.key("ms_per_second").value(10 * comparison.share(row, side));
}

void write_diff_change(JsonWriter& json, const Comparison& comparison, const ComparedRow& row,
                       const DiffStyle& style) {
  json.key("file").value(comparison.file);
  write_diff_side(json, comparison, row, 1, style);
  json.key("delta").value(comparison.change(row));
  const std::optional<double> ratio = row.ratio();
  ratio ? json.key("ratio").value(*ratio) : json.key("ratio").verbatim("null");
  if (style.measure == DiffMeasure::weighted)
    json.key("wdiff").verbatim(formatted("{:.0f}", row.weighted_change(style.factors)));
  if (style.shows_formulas) json.key("formula").value(diff_formula(comparison, row, style));
  json.key("delta_is_noise").value(comparison.is_share_noise(row));
  json.key("ratio_is_noise").value(is_weight_noise(row.weights));
}

void write_diff_row(JsonWriter& json, const ComparisonSet& set, size_t index,
                    const DiffStyle& style) {
  constexpr std::string_view kModePrefix = "[.] ";
  const ComparedRow& row = set[0].rows[index];
  json.key("keys").object([&] {
    for (size_t at = 0; at < row.names.size(); ++at) {
      const Key* key = style.keys.list[at];
      std::string_view name = row.names[at];
      if (key == &kSymbolKey) name.remove_prefix(std::min(name.size(), kModePrefix.size()));
      json.key(key->name).value(name);
    }
  });
  json.key("baseline").object([&] { write_diff_side(json, set[0], row, 0, style); });
  json.key("compared").array([&] {
    for (const Comparison& comparison : set)
      json.object([&] { write_diff_change(json, comparison, comparison.rows[index], style); });
  });
}

void write_diff_event(JsonWriter& json, const ComparisonSet& set, const DiffStyle& style) {
  json.key("baseline").object([&] {
    json.key("event").value(set[0].event_names[0]);
    write_diff_total(json, set[0], 0);
  });
  json.key("compared").array([&] {
    for (const Comparison& comparison : set) {
      json.object([&] {
        json.key("file").value(comparison.file);
        json.key("event").value(comparison.event_names[1]);
        write_diff_total(json, comparison, 1);
        json.key("unit").verbatim(!comparison.unit                       ? "null"
                                  : comparison.unit == WeightUnit::count ? "\"count\""
                                                                         : "\"ns\"");
      });
    }
  });
  json.key("rows").array([&] {
    for (size_t row = 0; row < set[0].rows.size(); ++row)
      json.object([&] { write_diff_row(json, set, row, style); });
  });
}

std::string diff_document(const DiffStyle& style, std::string_view list,
                          const std::function<void(JsonWriter&)>& write_items) {
  TextBuffer out;
  JsonWriter json(out);
  json.object([&] {
    json.key("files").array([&] {
      for (const std::string& file : style.files) json.value(file);
    });
    if (style.write_scope) style.write_scope(json);
    json.key(list).array([&] { write_items(json); });
  });
  out.put('\n');
  return std::string(out.text());
}

}  // namespace

std::string diff_json(std::span<const ComparisonSet> sets, const DiffStyle& style) {
  return diff_document(style, "events", [&](JsonWriter& json) {
    for (const ComparisonSet& set : sets) json.object([&] { write_diff_event(json, set, style); });
  });
}

std::string count_diff_json(std::span<const Table> tables, const DiffStyle& style) {
  return diff_document(style, "counts", [&](JsonWriter& json) {
    for (const Table& table : tables) write_table_json(json, table);
  });
}

}  // namespace reperf
