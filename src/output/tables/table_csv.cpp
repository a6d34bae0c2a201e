#include "base/spreadsheet.h"
#include "base/text.h"
#include "output/tables/table_writers.h"

namespace reperf {
namespace {

std::string csv_text(std::string text) {
  if (looks_like_formula(text)) text.insert(0, 1, '\'');
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string table_csv(const Table& table, bool headings) {
  std::string text;
  std::vector<std::string> cells;
  if (headings) {
    for (const TableColumn& column : table.columns()) cells.push_back(csv_text(column.name));
    text = join(cells, ",") + '\n';
  }
  for (const TableRow& row : table.rows()) {
    cells.clear();
    for (size_t index = 0; index < row.size(); ++index) {
      const TableColumn& column = table.columns()[index];
      const std::string data = cell_data(column, row[index]);
      cells.push_back(column.type == ColumnType::text ? csv_text(data) : data);
    }
    text += join(cells, ",") + '\n';
  }
  return text;
}

}  // namespace reperf
