#include "analysis/profile/projection.h"

#include <algorithm>

#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// A value as a frame's name.
std::string frame_text(const Key& key, const KeyValue& value) {
  if (&key == &kVcpuKey ? !value.text.starts_with('[') : key.text_field.empty())
    return formatted("{} {}", key.name, key.text(value));
  return &key == &kSymbolKey ? key.field_text(value) : key.text(value);
}

/// "FUNCTION (FURTHER, KEYS)".
SyntheticFrame frame_for(const Profile& profile, const Place& place,
                         const std::vector<const Key*>& keys, bool by_name) {
  std::vector<std::string> texts;
  texts.reserve(keys.size());
  for (const Key* key : keys) texts.push_back(frame_text(*key, key->of_place(profile, place)));
  SyntheticFrame frame{texts[0]};
  if (texts.size() > 1) frame.name += formatted(" ({})", join(std::span(texts).subspan(1), ", "));
  if (keys[0] == &kSymbolKey) {
    frame.module = profile.module_name(place);
    frame.kind = profile.kind(place);
    if (!by_name) frame.identity = u64{raw(place.binary)} << 32 | raw(place.symbol);
  } else if (keys[0] == &kBinaryKey && !place.is_synthetic()) {
    frame.kind = profile.kind({place.binary});
  }
  return frame;
}

/// Returns for each label set its frames, innermost first.
std::vector<std::vector<PlaceId>> add_root_places(Profile& profile,
                                                  const std::vector<const Key*>& keys) {
  std::vector<std::vector<PlaceId>> roots(profile.label_sets.size());
  for (u32 labels = 0; labels < roots.size(); ++labels) {
    for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
      roots[labels].push_back(PlaceId{static_cast<u32>(profile.places.size())});
      profile.places.push_back(profile.synthetic_place(
          {frame_text(**key, (*key)->value(profile, LabelSetId{labels}, {}))}));
    }
  }
  return roots;
}

}  // namespace

void project(Profile& profile, const Projection& projection) {
  std::vector<const Key*> frame_keys = projection.keys.of_frames();
  const bool of_functions = projection.keys.has(kSymbolKey);
  std::stable_partition(frame_keys.begin(), frame_keys.end(),
                        [](const Key* key) { return key == &kSymbolKey; });
  if (of_functions && projection.shows_binaries) std::erase(frame_keys, &kBinaryKey);
  const bool keeps_places = of_functions && frame_keys.size() == 1 && !projection.by_name;
  if (!keeps_places && !frame_keys.empty()) {
    for (Place& place : profile.places)
      place = profile.synthetic_place(frame_for(profile, place, frame_keys, projection.by_name));
  }

  const std::vector<const Key*> root_keys = projection.keys.of_samples();
  if (!of_functions || !root_keys.empty()) {
    const auto roots = add_root_places(profile, root_keys);
    LargeVector<PlaceId> frames;
    frames.reserve(profile.frames.size() + profile.stacks.size() * root_keys.size());
    for (Stack& stack : profile.stacks) {
      const size_t first = frames.size();
      for (const PlaceId frame :
           frame_keys.empty() ? std::span<const PlaceId>() : profile.chain(stack)) {
        // Calls within one binary or file are no steps.
        if (of_functions || frames.size() == first ||
            profile.place(frames.back()) != profile.place(frame))
          frames.push_back(frame);
      }
      const std::vector<PlaceId>& own_roots = roots[raw(stack.origin.labels)];
      frames.insert(frames.end(), own_roots.begin(), own_roots.end());
      if (frame_keys.empty()) stack.origin.self = frames[first];
      stack.first_frame = static_cast<u32>(first);
      stack.frame_count = static_cast<u32>(frames.size() - first);
    }
    profile.frames = std::move(frames);
  }
  if (frame_keys.empty()) drop_unused(profile);
  sort_places(profile);
}

}  // namespace reperf
