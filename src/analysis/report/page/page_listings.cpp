#include "analysis/report/page/page_listings.h"

namespace reperf {

PageListings::PageListings(const Profile& profile, std::span<const PlaceId> functions,
                           CodeSources sources) {
  constexpr size_t kMostInstructions = 12'000;
  size_t instructions = 0;
  for (const PlaceId function : functions) {
    try {
      Annotation code = read_code(profile, profile.place(function), {.sources = sources});
      if (instructions + code.instructions.size() > kMostInstructions)
        throw Error("the page has no room for so many", "'reperf annotate' lists them.");
      instructions += code.instructions.size();
      listed.emplace_back(function, std::move(code));
    } catch (const Error& error) {
      unlisted.emplace_back(function, error);
    }
  }
}

}  // namespace reperf
