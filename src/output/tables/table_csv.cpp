#include "base/strings/text.h"
#include "output/tables/table_writers.h"
#include "output/text/escaping.h"

namespace reperf {

std::string table_csv(const Table& table, bool headings) {
  std::string text;
  std::vector<std::string> cells;
  if (headings) {
    for (const TableColumn& column : table.columns()) cells.push_back(csv_field(column.name, ","));
    text = join(cells, ",") + '\n';
  }
  for (const TableRow& row : table.rows()) {
    cells.clear();
    for (size_t index = 0; index < row.size(); ++index) {
      const TableColumn& column = table.columns()[index];
      const std::string data = cell_data(column, row[index]);
      cells.push_back(column.type == ColumnType::text ? csv_field(data, ",") : data);
    }
    text += join(cells, ",") + '\n';
  }
  return text;
}

}  // namespace reperf
