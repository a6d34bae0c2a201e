#include "fleet/query/event_totals.h"

#include <vector>

#include "base/strings/text.h"

namespace reperf {
namespace {

struct EventTotal {
  std::string event;
  std::string weight_unit;
  u64 amounts = 0;
};

/// A row's samples and weight in one number, which may wrap.
u64 amounts_in(std::span<const SqlValue> row) {
  const auto number = [&](size_t column) { return static_cast<u64>(row[column].number); };
  return number(SumColumn::samples) * kOddMixer + (number(SumColumn::weight_high) << 32) +
         number(SumColumn::weight_low);
}

}  // namespace

bool add_sums_of_one_event(SqlEngine& engine, const QuestionSql& sql, const std::string& rows,
                           AnswerBuilder& builder) {
  const std::string totals = sql.totals(rows);
  if (totals.empty()) return false;
  std::vector<EventTotal> wanted;
  std::vector<std::string> others;
  u64 checksum = 0;
  engine.run(totals, [&](std::span<const SqlValue> row) {
    checksum += static_cast<u64>(row[SumColumn::checksum].number);
    if (!builder.wants(row)) return void(others.emplace_back(row[SumColumn::event].text));
    EventTotal& total = wanted.emplace_back();
    total.event = row[SumColumn::event].text;
    total.weight_unit = row[SumColumn::weight_unit].text;
    total.amounts = amounts_in(row);
  });
  // A literal can spell only a printable name.
  if (wanted.size() != 1 || wanted[0].event.empty() ||
      printable(wanted[0].event) != wanted[0].event)
    return false;

  u64 missing = wanted[0].amounts;
  engine.run(sql.sums_of_event(rows, wanted[0].event, wanted[0].weight_unit, !others.empty()),
             [&](std::span<const SqlValue> row) {
               if (!row[SumColumn::checksum].is_null) missing -= amounts_in(row);
               builder.add(row);
             });
  builder.add_checked(missing == 0 ? checksum : ~checksum, others);
  return true;
}

}  // namespace reperf
