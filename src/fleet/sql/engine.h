#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/types.h"

namespace reperf {

enum class Dialect : u8 { duckdb, trino, spark };

/// A cell of a result, whose columns must be BIGINT or VARCHAR. It lasts for the call that gets it.
struct SqlValue {
  i64 number = 0;
  std::string_view text;
  bool is_null = false;
};
using SqlRows = std::function<void(std::span<const SqlValue>)>;

/// A literal that stays text, whatever it holds. Control characters and bytes that are not UTF-8
/// are spelled as `printable` does, like all texts in a store.
std::string sql_text(std::string_view text, Dialect dialect = Dialect::duckdb);

/// Engines tell the kinds of their failures only in words.
bool mentions_any(std::string_view words, std::initializer_list<std::string_view> phrases);

/// Something that answers SQL.
class SqlEngine {
 public:
  virtual ~SqlEngine() = default;

  [[nodiscard]] virtual Dialect dialect() const = 0;
  /// Runs one statement, and passes on its rows as they come. Throws Error with the engine's words.
  virtual void run(const std::string& sql, const SqlRows& rows = {}) = 0;
};

}  // namespace reperf
