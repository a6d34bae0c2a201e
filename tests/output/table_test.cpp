#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "output/tables/table_writers.h"

namespace reperf {
namespace {

using testing::HasSubstr;

Table table_of_shares() {
  Table table({{"share", ColumnType::percent, "Share"},
               {.name = "change",
                .type = ColumnType::real,
                .heading = "By",
                .decimals = 1,
                .shows_sign = true,
                .placeholder = "N/A"},
               {"name", ColumnType::text, "Name"},
               {"remark"}});
  table.add_row({100.0, 1.25, "a,b", "(new)"});
  table.add_row({2.5, {}, "longer", {}});
  return table;
}

Table table_of_names(std::initializer_list<std::string> names) {
  Table table({{"name"}, {"calls_total", ColumnType::count, "Calls."}});
  for (const std::string& name : names) table.add_row({name, u64{1}});
  return table;
}

std::string json_of_table(const Table& table) {
  TextBuffer out;
  JsonWriter json(out);
  write_table_json(json, table);
  return std::string(out.text());
}

TEST(TableText, AlignsNumbersRightAndTextLeft) {
  EXPECT_EQ(table_text(table_of_shares()),
            "#   Share    By  Name\n"
            "# .......  ....  ......\n"
            "#\n"
            "  100.00%  +1.2  a,b     (new)\n"
            "    2.50%   N/A  longer\n");
}

TEST(TableText, KeepsASeparatorOutOfCells) {
  EXPECT_EQ(table_text(table_of_shares(), {.separator = ",", .headings = false}),
            "100.00%,+1.2,a.b,(new)\n2.50%,N/A,longer,\n");
}

TEST(TableCsv, QuotesAndDropsUnits) {
  EXPECT_EQ(table_csv(table_of_shares()),
            "share,change,name,remark\n100.00,1.2,\"a,b\",(new)\n2.50,,longer,\n");
  EXPECT_EQ(table_csv(table_of_names({"a\"b", "c\nd"}), false), "\"a\"\"b\",1\nc\\x0ad,1\n");
}

TEST(TableCsv, NeutralisesFormulasButNotNumbers) {
  EXPECT_EQ(table_csv(table_of_names({"=1+1", "+x", "-1+2", " @x", "=f(1,2)", "-2", ""}), false),
            "'=1+1,1\n'+x,1\n'-1+2,1\n' @x,1\n\"'=f(1,2)\",1\n-2,1\n,1\n");
}

TEST(TableJson, HasTypedValuesAndNulls) {
  Table table({{"id", ColumnType::id},
               {"on", ColumnType::flag},
               {"name"},
               {"ratio", ColumnType::real},
               {"bins", ColumnType::distribution}});
  Durations durations;
  durations.add_to_distribution(100);
  table.add_row({i64{-3}, true, "\"<\x1b", std::numeric_limits<double>::infinity(), durations});
  EXPECT_EQ(json_of_table(table), R"([{"id":-3,"on":true,"name":"\"<\\x1b","ratio":null,)"
                                  R"("bins":[{"from_ns":64,"until_ns":128,"count":1}]}])");
}

TEST(TableMetrics, EscapesLabels) {
  EXPECT_EQ(table_metrics(table_of_names({"a\"} 9\n\\"}), "p"),
            "# HELP p_calls_total Calls.\n# TYPE p_calls_total counter\n"
            R"(p_calls_total{name="a\"} 9\\x0a\\"} 1)"
            "\n");
}

TEST(TableMetrics, BucketsAreCumulativeAndInSeconds) {
  Table table({{"pid", ColumnType::id}, {"seconds", ColumnType::distribution, "Time."}});
  Durations durations;
  for (const u64 nanos : {1000, 4000, 1'999'995'000}) durations.add_to_distribution(nanos);
  table.add_row({{}, durations});
  const std::string text = table_metrics(table, "p");
  EXPECT_THAT(text, HasSubstr("p_seconds_bucket{le=\"1.024e-06\"} 1\n"
                              "p_seconds_bucket{le=\"4.096e-06\"} 2\n"));
  EXPECT_THAT(text, HasSubstr("{le=\"1.073741824\"} 2\np_seconds_bucket{le=\"+Inf\"} 3\n"
                              "p_seconds_sum 2"));
  EXPECT_THAT(text, HasSubstr("\np_seconds_count 3\n"));
}

}  // namespace
}  // namespace reperf
