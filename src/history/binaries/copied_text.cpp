#include "history/binaries/copied_text.h"

namespace reperf {
namespace {

constexpr u64 kHugePageSize = 2 * kMiB;

/// Appends the text of the present program and its libraries that overlaps `range`.
void find_text_in(const RegionNode* node, const Region& range, RecordTime loaded,
                  std::vector<Region>& found) {
  if (node == nullptr) return;
  const Region& region = node->region;
  if (range.start < region.start) find_text_in(node->left, range, loaded, found);
  if (range.start < region.end && region.start < range.end && region.text_of != TextOf::nothing &&
      region.mapped >= loaded)
    found.push_back(region);
  if (region.end < range.end) find_text_in(node->right, range, loaded, found);
}

bool is_copy_of(const Region& text, const MapChange& change) {
  const Region& copy = change.region;
  // The first mapping of a program may span all its segments, and .bss then takes the last of it.
  const bool may_be_bss =
      change.backing == Backing::other && copy.start <= text.start && text.end <= copy.end;
  if (text.text_of == TextOf::program) return !may_be_bss;
  if (change.backing == Backing::huge_pages)
    return text.start <= copy.start && copy.end <= text.end;
  // Loaders take exactly the huge pages that fit into the text.
  return raw(copy.start) == round_up(raw(text.start), kHugePageSize) &&
         raw(copy.end) == raw(text.end) / kHugePageSize * kHugePageSize;
}

/// The same addresses as `range`, with the file that `text` would have there.
Region text_over(const Region& text, const Region& range) {
  Region kept = text;
  kept.start = range.start;
  kept.end = range.end;
  kept.offset += range.start - text.start;
  kept.mapped = range.mapped;
  kept.jit_use = JitUse::anywhere;
  return kept;
}

/// /proc shows a copy that was made before the recording as a hole between two parts of the text.
void close_hole_below(AddressSpace& space, RegionStore& store, const Region& text) {
  const auto below = [&](const Region& region) {
    return find_region(space.present().root, Address{raw(region.start) - 1}, kEndOfTime);
  };
  const Region* hole = below(text);
  if (hole == nullptr || hole->jit_use == JitUse::none || hole->binary == text.binary) return;
  const Region* first = below(*hole);
  if (first != nullptr && first->binary == text.binary &&
      text.offset - first->offset == text.start - first->start)
    space.map(store,
              text_over(*first, {.start = hole->start, .end = hole->end, .mapped = text.mapped}));
}

}  // namespace

void map_keeping_copied_text(AddressSpace& space, RegionStore& store, const MapChange& change) {
  const Region& region = change.region;
  std::vector<Region> replaced;
  // A copy is writable data at first, and recordings with stack copies have data mappings too.
  if (change.backing != Backing::other || region.binary->identity().kind == BinaryKind::anonymous)
    find_text_in(space.present().root, region, space.present().loaded, replaced);
  space.map(store, region);
  for (const Region& text : replaced) {
    if (!is_copy_of(text, change)) continue;
    space.map(store, text_over(text, {.start = std::max(text.start, region.start),
                                      .end = std::min(text.end, region.end),
                                      .mapped = region.mapped}));
  }
  if (region.text_of != TextOf::nothing && region.mapped.time == Timestamp{})
    close_hole_below(space, store, region);
}

}  // namespace reperf
