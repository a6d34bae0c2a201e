#include "cli/commands/fleet/store_options.h"

#include "base/error.h"

namespace reperf {
namespace {

constexpr std::string_view kTrinoPrefix = "trino+";
constexpr u64 kMostEngineThreads = 1024;

std::optional<std::string> trino_url_in(std::string_view engine) {
  if (engine == "duckdb") return std::nullopt;
  if (engine.starts_with(kTrinoPrefix)) return std::string(engine.substr(kTrinoPrefix.size()));
  // The value is not repeated, since a URL may hold a password.
  throw Error("there is no such engine",
              "Give duckdb, or a coordinator as in trino+https://trino.example:8443.");
}

}  // namespace

Option StoreOptions::from_option() {
  return text_option("from", "DEST", "The store: a directory, or s3://BUCKET/PREFIX", from_);
}

Option StoreOptions::jobs_option() {
  return number_option("jobs", "N", "Worker threads (default: one per CPU)", engine_.threads, 1,
                       kMostEngineThreads);
}

OptionTable StoreOptions::engine_options() {
  return {valued("engine", "ENGINE", "What answers: duckdb (default), or trino+URL",
                 [this](std::string_view value) { engine_.trino_url = trino_url_in(value); }),
          text_option("token-file", "FILE", "Send Trino the bearer token in this file",
                      engine_.access.token_file),
          text_option("ca-file", "FILE", "Trust the certificates in this file for Trino",
                      engine_.access.ca_file)};
}

const std::string& StoreOptions::from() const {
  if (from_.empty()) {
    throw Error("no store is named",
                "Add --from DIRECTORY or --from s3://BUCKET/PREFIX, as given to the agent's --to.");
  }
  return from_;
}

EngineChoice StoreOptions::engine() const {
  if (!engine_.trino_url && !engine_.access.empty()) {
    throw Error("--token-file and --ca-file are for Trino",
                "Add --engine trino+URL. S3 takes the AWS_* settings, such as AWS_CA_BUNDLE.");
  }
  return engine_;
}

}  // namespace reperf
