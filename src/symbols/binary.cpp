#include "symbols/binary.h"

#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/data_symbols.h"
#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {

template <class Names>
void Binary::set_spelling(const Names* names) const {
  if (names == nullptr || !loader_) return;
  const SymbolOptions& options = loader_->options();
  const bool is_kernel =
      identity_.mode == CpuMode::kernel || identity_.mode == CpuMode::guest_kernel;
  if (!options.demangles || (is_kernel && !options.demangles_kernel)) names->keep_mangled();
}

Binary::Binary(BinaryId id, BinaryIdentity identity, std::shared_ptr<const SymbolLoader> loader,
               const LoadedSymbols* chosen)
    : id_(id),
      identity_(std::move(identity)),
      long_name_(printable(identity_.path)),
      short_name_(printable(identity_.short_name)),
      loader_(std::move(loader)) {
  if (chosen != nullptr) loading_.run([&] { symbols_ = *chosen; });
  set_spelling(symbols_.table.get());
}

std::string_view Binary::shown_path(std::string_view source_file) const {
  return loader_->options().full_source_paths ? source_file : base_name(source_file);
}

const LoadedSymbols& Binary::preload() const {
  loading_.run([&] {
    try {
      symbols_ = loader_->load(identity_);
      set_spelling(symbols_.table.get());
    } catch (const Shortage&) {
      throw;
    } catch (const Error& error) {
      symbols_ = {.problem = formatted("{} has no names: {}.", long_name_, error.what())};
    }
  });
  return symbols_;
}

const UnwindTable* Binary::unwind_table() const {
  loading_unwind_table_.run([&] { unwind_table_ = loader_->load_unwind_table(identity_); });
  return unwind_table_.get();
}

const SourceMap* Binary::source_map() const {
  loading_source_map_.run([&] {
    source_map_ = loader_->load_source_map(identity_);
    set_spelling(source_map_.get());
  });
  return source_map_.get();
}

const DataSymbols& Binary::variables() const {
  loading_variables_.run([&] {
    try {
      variables_ = std::make_shared<DataSymbols>(*this);
      set_spelling(variables_->table());
    } catch (const Shortage&) {
      throw;
    } catch (const Error&) {
      // Loading its functions' names meets the same fault, and reports it.
      variables_ = std::make_shared<DataSymbols>();
    }
  });
  return *variables_;
}

}  // namespace reperf
