#include "reading/session/tallies/unnamed_tally.h"

#include <algorithm>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/debug/debug_package.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {

void UnnamedTally::add(const Binary& binary, u64 samples) {
  if (binary.identity().kind != BinaryKind::file) return;
  Stripped& stripped = binaries_[binary.identity().path];
  stripped.short_name = binary.short_name();
  stripped.samples += samples;
}

std::string UnnamedTally::describe(const SymbolLoader& loader) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::pair<const std::string, Stripped>*> heaviest;
  for (auto& entry : binaries_) {
    if (entry.second.samples > total_ / 100) heaviest.push_back(&entry);
  }
  if (heaviest.empty()) return {};
  std::ranges::stable_sort(heaviest, std::greater(),
                           [](const auto* entry) { return entry->second.samples; });
  heaviest.resize(std::min(heaviest.size(), kMostNamed));

  const bool is_installed_here =
      loader.origin().is_this_host() && loader.options().directories.root.empty();
  u64 samples = 0;
  std::vector<std::string> names;
  std::vector<std::string> remedies;
  for (auto* entry : heaviest) {
    auto& [path, stripped] = *entry;
    samples += stripped.samples;
    names.push_back(stripped.short_name);
    if (!stripped.package)
      stripped.package =
          is_installed_here
              ? debug_package_for(path, loader.options().directories.own_cache).value_or("")
              : "";
    std::string remedy = !stripped.package->empty()
                             ? *stripped.package
                             : formatted("the debug package or file of {}", stripped.short_name);
    if (std::ranges::find(remedies, remedy) == remedies.end())
      remedies.push_back(std::move(remedy));
  }
  return formatted(
      "{:.1f}% of the samples are in stripped functions of {}, which are shown by binary and start "
      "offset.\nTo name them, install {}{}.",
      100.0 * static_cast<double>(samples) / static_cast<double>(total_), join(names, ", "),
      join(remedies, ", "),
      loader.options().debuginfod ? ""
                                  : ", or set DEBUGINFOD_URLS to your distribution's server, such "
                                    "as https://debuginfod.debian.net");
}

}  // namespace reperf
