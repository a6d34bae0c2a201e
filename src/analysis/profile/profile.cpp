#include "analysis/profile/profile.h"

#include <algorithm>
#include <cassert>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {

EventIndex Profile::main_event() const {
  const auto first = std::ranges::find_if(
      events, [](const ProfileEvent& event) { return event.total.samples > 0; });
  return EventIndex{first != events.end() ? static_cast<u32>(first - events.begin()) : 0};
}

const Label& Profile::label(LabelSetId labels, const Key& key) const {
  const auto position = std::ranges::find(label_keys, &key);
  assert(position != label_keys.end());
  return label_sets[raw(labels)][position - label_keys.begin()];
}

const SourceDetail* Profile::source(const Place& place) const {
  if (place.offset % 2 == 0 || !place.named() || place.is_synthetic()) return nullptr;
  return &binary(place)->source_map()->detail(place.offset);
}

std::optional<u32> Profile::instruction(const Place& place) const {
  if (!place.named() || place.is_synthetic()) return std::nullopt;
  const SourceDetail* detail = source(place);
  const u32 number = detail != nullptr ? detail->instruction : static_cast<u32>(place.offset / 2);
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

std::string_view Profile::name(const Place& place) const {
  if (!place.named()) return {};
  if (place.is_synthetic()) return synthetic_frames.at(place.offset).name;
  const SourceDetail* detail = source(place);
  return detail != nullptr && !detail->inlined.empty() ? detail->inlined : function(place).name();
}

std::string Profile::name_or_address(const Place& place) const {
  if (place.named()) return std::string(name(place));
  return place.offset == Place::kAnywhere ? unnamed_part(*binary(place))
                                          : prefixed_hex(place.offset);
}

std::string_view Profile::module_name(const Place& place) const {
  return place.is_synthetic() ? synthetic_frames.at(place.offset).module
                              : binary(place)->short_name();
}

CodeKind Profile::kind(const Place& place) const {
  if (place.is_synthetic()) return synthetic_frames.at(place.offset).kind;
  if (const SourceDetail* detail = source(place); detail != nullptr && !detail->inlined.empty())
    return CodeKind::inlined;
  const BinaryIdentity& identity = binary(place)->identity();
  if (is_guest(identity.mode)) return CodeKind::guest;
  if (identity.kind == BinaryKind::jit || identity.kind == BinaryKind::jitdump)
    return CodeKind::jit;
  return identity.mode == CpuMode::user ? CodeKind::user : CodeKind::kernel;
}

Place Profile::synthetic_place(const SyntheticFrame& frame) {
  // Unlike Abseil's, this hash is the same in every run, and output is ordered by it.
  u64 number = std::hash<std::string>()(
      formatted("{}\n{}\n{} {}", frame.name, frame.module, raw(frame.kind), frame.identity));
  while (synthetic_frames.try_emplace(number, frame).first->second != frame) ++number;
  return {Place::kSynthetic, SymbolIndex{0}, number};
}

std::string unnamed_part(const Binary& binary) {
  const std::string& name = binary.short_name();
  return name.starts_with('[') ? name : formatted("[{}]", name);
}

}  // namespace reperf
