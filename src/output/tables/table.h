#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/spans/sinks/durations.h"

namespace reperf {

/// What a column holds. The type decides how each writer prints its cells.
enum class ColumnType : u8 {
  /// A std::string. It is aligned left; all other types are aligned right.
  text,
  /// A bool.
  flag,
  /// An i64 that names something, such as a pid. It is a label in Prometheus's format.
  id,
  /// A u64.
  count,
  /// A u64, or a double for a mean. Text shows microseconds, and Prometheus's format seconds.
  nanoseconds,
  /// A double, where 100 is the whole. Text puts "%" after it.
  percent,
  /// A double, or an i64 to go without decimals.
  real,
  /// Durations with their bins. Only JSON and Prometheus's format can hold them.
  distribution,
  /// A table of its own. Only JSON can hold it.
  nested,
};

struct TableColumn {
  /// For programs: the JSON key, the CSV heading, and the label or the end of the metric's name.
  std::string name;
  ColumnType type = ColumnType::text;
  /// For people: the heading in text, and the metric's HELP line.
  std::string heading;
  /// The digits of a double after its point.
  int decimals = 2;
  /// Text only: writes "+" before a double that is not negative.
  bool shows_sign = false;
  /// Text only: what stands for a cell without a value.
  std::string placeholder;
  /// Text only: longer cells stick out, so that one long name does not push all later columns away.
  size_t most_width = ~size_t{0};
};

class Table;

/// A value of its column's type, or `{}` for none.
using TableCell = std::variant<std::monostate, std::string, bool, i64, u64, double, Durations,
                               std::shared_ptr<const Table>>;
using TableRow = std::vector<TableCell>;

/// Typed columns and rows. table_writers.h prints them as text, CSV, JSON or Prometheus metrics.
class Table {
 public:
  explicit Table(std::vector<TableColumn> columns) : columns_(std::move(columns)) {}

  /// Takes a cell for each column. Text is made printable here, so that no writer can forget to.
  void add_row(TableRow row);

  [[nodiscard]] const std::vector<TableColumn>& columns() const { return columns_; }
  [[nodiscard]] const std::vector<TableRow>& rows() const { return rows_; }

 private:
  std::vector<TableColumn> columns_;
  std::vector<TableRow> rows_;
};

/// A cell as people read it: "12.50%", "3.20us".
std::string cell_text(const TableColumn& column, const TableCell& cell);

/// A cell as programs read it: no unit, no quotes, and empty if it has no value.
std::string cell_data(const TableColumn& column, const TableCell& cell);

}  // namespace reperf
