#include "output/tables/table.h"

#include <cassert>
#include <cmath>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

[[maybe_unused]] bool fits_column(const TableCell& cell, ColumnType type) {
  if (std::holds_alternative<std::monostate>(cell)) return true;
  switch (type) {
    case ColumnType::text: return std::holds_alternative<std::string>(cell);
    case ColumnType::flag: return std::holds_alternative<bool>(cell);
    case ColumnType::id: return std::holds_alternative<i64>(cell);
    case ColumnType::count: return std::holds_alternative<u64>(cell);
    case ColumnType::nanoseconds:
      return std::holds_alternative<u64>(cell) || std::holds_alternative<double>(cell);
    case ColumnType::percent: return std::holds_alternative<double>(cell);
    case ColumnType::real:
      return std::holds_alternative<double>(cell) || std::holds_alternative<i64>(cell);
    case ColumnType::distribution: return std::holds_alternative<Durations>(cell);
    case ColumnType::nested: return std::holds_alternative<std::shared_ptr<const Table>>(cell);
  }
  return false;
}

}  // namespace

void Table::add_row(TableRow row) {
  assert(row.size() == columns_.size());
  for (size_t column = 0; column < row.size(); ++column) {
    TableCell& cell = row[column];
    assert(fits_column(cell, columns_[column].type));
    if (auto* text = std::get_if<std::string>(&cell)) *text = printable(*text);
    // JSON has no way to write these.
    if (const auto* real = std::get_if<double>(&cell); real != nullptr && !std::isfinite(*real))
      cell = std::monostate();
  }
  rows_.push_back(std::move(row));
}

std::string cell_text(const TableColumn& column, const TableCell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return column.placeholder;
  const auto* real = std::get_if<double>(&cell);
  if (column.type == ColumnType::nanoseconds) {
    const double nanos = real != nullptr ? *real : static_cast<double>(std::get<u64>(cell));
    return formatted("{:.2f}us", nanos / 1000);
  }
  const auto* whole = std::get_if<i64>(&cell);
  const bool plus = column.shows_sign &&
                    (real != nullptr ? !std::signbit(*real) : whole != nullptr && *whole >= 0);
  return formatted("{}{}{}", plus ? "+" : "", cell_data(column, cell),
                   column.type == ColumnType::percent ? "%" : "");
}

std::string cell_data(const TableColumn& column, const TableCell& cell) {
  assert(column.type != ColumnType::distribution && column.type != ColumnType::nested);
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "true" : "false";
  if (const auto* id = std::get_if<i64>(&cell)) return std::to_string(*id);
  if (const auto* count = std::get_if<u64>(&cell)) return std::to_string(*count);
  if (const auto* real = std::get_if<double>(&cell))
    return formatted("{:.{}f}", *real, column.decimals);
  return {};
}

}  // namespace reperf
