#pragma once

#include <memory>
#include <optional>

#include "fleet/net/http_client.h"
#include "fleet/query/question.h"
#include "fleet/store/store_address.h"

namespace reperf {

struct EngineChoice {
  /// What follows "trino+"; without it, the embedded DuckDB answers.
  std::optional<std::string> trino_url;
  HttpAccess access;
  /// For DuckDB; 0 for all CPUs.
  unsigned threads = 0;
};

/// Asks an engine about a store.
class StoreReader {
 public:
  StoreReader(StoreAddress address, const EngineChoice& engine);
  ~StoreReader();

  /// Counts each interval once, whatever happens to the store meanwhile. Throws if a file is of a
  /// newer version.
  Answer ask(const Question& question);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reperf
