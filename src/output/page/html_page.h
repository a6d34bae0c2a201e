#pragma once

#include <functional>
#include <string>
#include <vector>

#include "output/text/json.h"

namespace reperf {

/// What a page says around its data.
struct PageFrame {
  std::string title;
  std::vector<std::string> facts;
  std::vector<std::string> warnings;
};

/// Writes a page that needs nothing else. `write_data` adds members to the object that its script
/// reads.
void write_page(const Sink& sink, const PageFrame& frame,
                const std::function<void(JsonWriter&)>& write_data);

}  // namespace reperf
