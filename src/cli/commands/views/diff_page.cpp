#include "cli/commands/views/diff_page.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/page/profile_page.h"

namespace reperf {
namespace {

std::vector<std::string> uncompared_events(const Profile& profile, size_t side,
                                           std::span<const Comparison> comparisons,
                                           std::string_view other) {
  std::vector<std::string> remarks;
  for (u32 event = 0; event < profile.events.size(); ++event) {
    const auto has_it = [&](const Comparison& each) {
      return each.event_indexes[side] == EventIndex{event};
    };
    if (profile.events[event].total.samples > 0 && std::ranges::none_of(comparisons, has_it))
      remarks.push_back(formatted("The other {} has no samples of '{}', so it is left out.", other,
                                  profile.events[event].name));
  }
  return remarks;
}

}  // namespace

void write_diff_page(const Sink& sink, std::span<const PageFrame> frames,
                     std::vector<Profile> profiles, std::span<const Comparison> comparisons,
                     const DiffStyle& style, const PageOfStore* store) {
  const auto name = [&](size_t side) {
    return store != nullptr ? std::string_view(style.files[side]) : base_name(style.files[side]);
  };
  PageFrame frame;
  frame.title = formatted("{} against {}", name(1), name(0));
  for (size_t side = 0; side < 2; ++side) {
    // The two files often have one name, in different folders.
    const std::string_view run = side == 0 ? "Before" : "After";
    frame.facts.push_back(
        formatted("{}: {} · {}", run, frames[side].title, join(frames[side].facts, " · ")));
    for (const auto& remarks :
         {frames[side].warnings, uncompared_events(profiles[side], side, comparisons,
                                                   store != nullptr ? "selection" : "recording")}) {
      for (const std::string& remark : remarks)
        frame.warnings.push_back(formatted("{} ({}): {}", run, name(side), remark));
    }
  }
  PageOverlay both(std::move(profiles[0]), std::move(profiles[1]), comparisons, style.keys);
  both.comparison.baseline_only = style.baseline_only;
  both.comparison.measure = style.measure;
  write_profile_page(sink, frame, both.profile, {.comparison = &both.comparison, .store = store});
}

}  // namespace reperf
