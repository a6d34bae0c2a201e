#pragma once

#include <string>
#include <vector>

#include "fleet/net/http_client.h"

namespace reperf {

/// The values of --to, each with the --token-file and --ca-file that follow it.
struct ReceiverChoices {
  struct Choice {
    std::string address;
    HttpAccess access;
  };

  std::vector<Choice> list;
  /// What was given before any --to.
  HttpAccess leading;

  HttpAccess& latest_access() { return list.empty() ? leading : list.back().access; }
};

}  // namespace reperf
