#include "fleet/sql/trino_page.h"

#include <deque>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace reperf {
namespace {

/// Receives the parser's events, so that a million rows need no tree. False stops the parser.
class TrinoPageReader {
 public:
  explicit TrinoPageReader(const SqlRows& rows) : rows_(rows) {}

  TrinoPage page;
  bool has_id = false;

  bool null() { return add({.is_null = true}); }
  bool boolean(bool value) { return add({.number = value ? 1 : 0}); }
  bool number_integer(i64 value) { return add({.number = value}); }
  bool number_unsigned(u64 value) {
    return std::in_range<i64>(value) ? number_integer(static_cast<i64>(value)) : !in_data_;
  }
  [[nodiscard]] bool number_float(double /*value*/, const std::string& /*text*/) const {
    return !in_data_;
  }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }

  bool string(const std::string& text) {
    if (in_data_) {
      if (texts_.size() <= cells_.size()) texts_.resize(cells_.size() + 1);
      return add({.text = texts_[cells_.size()].assign(text)});
    }
    if (depth_ == 1 && member_ == "id") has_id = true;
    if (depth_ == 1 && member_ == "nextUri") page.next_uri = text;
    if (depth_ == 2 && member_ == "error") {
      if (inner_member_ == "errorName") page.error_name = text;
      if (inner_member_ == "message") page.error_message = text;
    }
    return true;
  }

  bool key(const std::string& name) {
    if (depth_ == 1) {
      member_ = name;
      in_data_ = name == "data";
    }
    if (depth_ == 2) inner_member_ = name;
    return true;
  }

  bool start_object(size_t /*size*/) {
    if (++depth_ == 2 && member_ == "error") page.has_failed = true;
    if (depth_ == 3 && member_ == "columns") ++columns_;
    return !in_data_;
  }
  bool end_object() {
    --depth_;
    return true;
  }
  bool start_array(size_t /*size*/) { return ++depth_ <= kRowDepth || !in_data_; }
  bool end_array() {
    if (depth_-- != kRowDepth || !in_data_) return true;
    if (cells_.size() != columns_) return false;
    if (rows_) rows_(cells_);
    cells_.clear();
    return true;
  }

  static bool parse_error(size_t /*offset*/, const std::string& /*token*/,
                          const std::exception& /*error*/) {
    return false;
  }

 private:
  static constexpr size_t kRowDepth = 3;

  bool add(const SqlValue& cell) {
    if (in_data_ && depth_ == kRowDepth) cells_.push_back(cell);
    return !in_data_ || depth_ == kRowDepth || (depth_ == 1 && cell.is_null);
  }

  const SqlRows& rows_;
  size_t depth_ = 0;
  std::string member_;
  std::string inner_member_;
  bool in_data_ = false;
  size_t columns_ = 0;
  std::vector<SqlValue> cells_;
  /// By column. A deque, since the cells point into it while it grows.
  std::deque<std::string> texts_;
};

}  // namespace

TrinoPage read_trino_page(std::string_view json, const SqlRows& rows) {
  TrinoPageReader reader(rows);
  if (!nlohmann::json::sax_parse(json, &reader) || !reader.has_id) {
    throw Error("the answer from --engine is not one of Trino's",
                "Check that the URL names the coordinator's host and port.");
  }
  return reader.page;
}

}  // namespace reperf
