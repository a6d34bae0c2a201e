#pragma once

#include "cli/syntax/options.h"
#include "fleet/query/store_reader.h"

namespace reperf {

/// The options that say where a store is, and which engine reads it.
class StoreOptions {
 public:
  Option from_option();
  Option jobs_option();
  /// --engine, --token-file and --ca-file.
  OptionTable engine_options();

  /// Throws without --from.
  [[nodiscard]] StoreAddress address() const { return StoreAddress::parse(from()); }
  /// 0 for all CPUs.
  [[nodiscard]] unsigned jobs() const { return engine_.threads; }
  /// Throws if an option is for the other engine.
  [[nodiscard]] EngineChoice engine() const;

 private:
  [[nodiscard]] const std::string& from() const;

  std::string from_;
  EngineChoice engine_;
};

}  // namespace reperf
