#include "analysis/report/page/page_overlay.h"

#include <absl/container/flat_hash_map.h>

#include "analysis/profile/stacks/stack_table.h"
#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

Profile overlay_every_event(Profile older, Profile newer, std::span<const Comparison> comparisons,
                            const SortKeys& keys) {
  if (comparisons.size() == 1)
    return overlay(std::move(older), std::move(newer), comparisons[0], keys);
  StackTable all;
  std::vector<ProfileEvent> events;
  for (const Comparison& comparison : comparisons) {
    Profile pair = overlay(older, newer, comparison, keys);
    for (Stack& stack : pair.stacks)
      stack.origin.event = EventIndex{static_cast<u32>(events.size() + raw(stack.origin.event))};
    events.insert(events.end(), pair.events.begin(), pair.events.end());
    all.absorb(std::move(pair));
  }
  Profile profile = all.take();
  profile.events = std::move(events);
  profile.groups.clear();
  for (u32 event = 0; event < profile.events.size(); ++event)
    profile.groups.push_back({EventIndex{event}});
  return profile;
}

/// Gives each frame a module made of the values of the `roots` outermost frames above it, which
/// stand for the keys of samples, and then of its binary if `keeps_binaries`.
void tell_frames_apart_by_roots(Profile& profile, size_t roots, bool keeps_binaries) {
  // The roots depend only on a stack's labels.
  absl::flat_hash_map<std::pair<LabelSetId, PlaceId>, PlaceId> qualified;
  for (Stack& stack : profile.stacks) {
    const std::span<PlaceId> chain =
        std::span(profile.frames).subspan(stack.first_frame, stack.frame_count);
    const auto frame_at = [&](PlaceId id) {
      return profile.synthetic_frames.at(profile.place(id).offset);
    };
    const auto qualify = [&](PlaceId& id, size_t depth) {
      const auto [entry, added] =
          qualified.try_emplace({roots > 0 ? stack.origin.labels : LabelSetId{}, id},
                                PlaceId{static_cast<u32>(profile.places.size())});
      if (added) {
        SyntheticFrame frame = frame_at(id);
        std::vector<std::string> parts;
        for (size_t root = 0; root < std::min(depth, roots); ++root)
          parts.push_back(frame_at(chain[chain.size() - 1 - root]).name);
        if (keeps_binaries && !frame.module.empty()) parts.push_back(frame.module);
        frame.module = join(parts, ", ");
        profile.places.push_back(profile.synthetic_place(frame));
      }
      id = entry->second;
    };
    for (size_t at = 0; at < chain.size(); ++at) qualify(chain[at], chain.size() - 1 - at);
    qualify(stack.origin.self, roots);
  }
  drop_unused(profile);
}

std::array<Weight, 2> weights_outside_rows(const Comparison& comparison) {
  std::array<Weight, 2> outside;
  for (size_t side = 0; side < 2; ++side) {
    Weight rows;
    for (const ComparedRow& row : comparison.rows) rows += row.weights[side];
    outside[side] = {comparison.trials[side] - rows.samples,
                     comparison.totals[side].period - rows.period};
  }
  return outside;
}

std::string page_heading(const Key& key) {
  if (&key == &kSymbolKey) return "Function";
  return &key == &kBinaryKey ? "Binary" : std::string(trim(key.heading));
}

}  // namespace

PageOverlay::PageOverlay(Profile older, Profile newer, std::span<const Comparison> comparisons,
                         const SortKeys& keys) {
  for (const Comparison& each : comparisons) {
    const ProfileEvent& before = older.event(each.event_indexes[0]);
    const std::string& after = newer.event(each.event_indexes[1]).name;
    comparison.pairs.push_back(
        {before.name == after ? after : formatted("{} against {}", after, before.name),
         each.unit.has_value(), before.is_wall_clock, weights_outside_rows(each)});
  }

  std::vector<std::string> modules;
  for (const Key* key : keys.of_samples()) modules.push_back(page_heading(*key));
  const size_t roots = modules.size();
  const bool keeps_binaries = keys.has(kSymbolKey) && keys.has(kBinaryKey);
  if (const std::vector<const Key*> of_frames = keys.of_frames(); of_frames.empty()) {
    comparison.name_heading = modules.back();
    modules.pop_back();
  } else {
    comparison.name_heading = page_heading(keys.has(kSymbolKey) ? kSymbolKey : *of_frames[0]);
  }
  if (keeps_binaries) modules.push_back(page_heading(kBinaryKey));
  comparison.module_heading = join(modules, ", ");

  profile = overlay_every_event(std::move(older), std::move(newer), comparisons, keys);
  if (roots > 0 || !keeps_binaries) tell_frames_apart_by_roots(profile, roots, keeps_binaries);
  sort_places(profile);
}

}  // namespace reperf
