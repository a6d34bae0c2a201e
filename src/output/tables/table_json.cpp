#include "output/tables/table_writers.h"

namespace reperf {
namespace {

void write_cell_json(JsonWriter& json, const TableColumn& column, const TableCell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return json.null();
  if (const auto* durations = std::get_if<Durations>(&cell))
    return write_bins_json(json, durations->bins());
  if (const auto* inner = std::get_if<std::shared_ptr<const Table>>(&cell))
    return write_table_json(json, **inner);
  const std::string data = cell_data(column, cell);
  // JsonWriter::value would also escape "<", which only a page needs.
  json.verbatim(column.type == ColumnType::text ? json_string(data) : data);
}

}  // namespace

void write_bins_json(JsonWriter& json, std::span<const Durations::Bin> bins) {
  json.array([&] {
    for (const Durations::Bin& bin : bins) {
      json.object([&] {
        json.key("from_ns").value(bin.from);
        json.key("until_ns").value(bin.until);
        json.key("count").value(bin.count);
      });
    }
  });
}

void write_table_json(JsonWriter& json, const Table& table) {
  json.array([&] {
    for (const TableRow& row : table.rows()) {
      json.object([&] {
        for (size_t index = 0; index < row.size(); ++index) {
          const TableColumn& column = table.columns()[index];
          write_cell_json(json.key(column.name), column, row[index]);
        }
      });
    }
  });
}

}  // namespace reperf
