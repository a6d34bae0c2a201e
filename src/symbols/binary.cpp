#include "symbols/binary.h"

#include "base/formatted.h"
#include "base/text.h"
#include "symbols/symbol_loader.h"

namespace reperf {

Binary::Binary(BinaryId id, BinaryIdentity identity, const SymbolLoader& loader)
    : id_(id),
      identity_(std::move(identity)),
      long_name_(printable(identity_.path)),
      short_name_(printable(identity_.short_name)),
      loader_(loader) {}

void Binary::preload() const {
  std::call_once(loading_, [&] {
    try {
      symbols_ = loader_.load(identity_);
    } catch (const Error& error) {
      symbols_ = {.problem = formatted("{} has no names: {}.", long_name_, error.what())};
    }
  });
}

}  // namespace reperf
