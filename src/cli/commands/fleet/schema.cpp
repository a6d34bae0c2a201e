#include <memory>
#include <optional>

#include "cli/commands/fleet/fleet.h"
#include "cli/commands/fleet/store_options.h"
#include "cli/shared/console/console.h"
#include "cli/syntax/choices.h"
#include "fleet/store/view_sql.h"

namespace reperf {
namespace {

constexpr auto kViewDialects = word_table<Dialect>(
    "engine", {{"duckdb", Dialect::duckdb}, {"trino", Dialect::trino}, {"spark", Dialect::spark}});

struct FleetSchemaOptions {
  StoreOptions store;
  Dialect dialect = Dialect::duckdb;
  std::optional<TrinoSchema> schema;
};

std::string schema_text(const FleetSchemaOptions& options) {
  const StoreAddress store = options.store.address();
  if (options.dialect == Dialect::trino)
    return trino_view_sql(store, options.schema.value_or(TrinoSchema{}));
  if (options.schema) throw Error("--schema is for Trino", "Add --for trino.");
  if (options.dialect == Dialect::spark) return spark_view_sql(store);
  return duckdb_view_sql(store, store.is_s3() ? S3Settings::current() : S3Settings{});
}

}  // namespace

Command fleet_schema_command() {
  const auto options = std::make_shared<FleetSchemaOptions>();
  return {
      .usage = "--from DEST [--for ENGINE]",
      .description = "Prints the SQL that defines the view 'profiles' over a store.",
      .options = {options->store.from_option(),
                  choice_option("for", "ENGINE", "Whose SQL: {}", kViewDialects, options->dialect),
                  valued("schema", "CATALOG.SCHEMA",
                         "Where Trino keeps the view (default: hive.reperf)",
                         [&schema = options->schema](std::string_view value) {
                           schema = TrinoSchema::parse(value, '.');
                         })},
      .run = [options](const Invocation&) {
        print(schema_text(*options));
        return 0;
      }};
}

}  // namespace reperf
