// Names data addresses, for `Resolver::resolve_data`.
//
// The mapping that holds a variable says little about it: the end of .bss is anonymous memory, and
// file offsets repeat between segments. So the image is found by the mapping of its code, which
// tells where it was loaded, and the variable by its link-time address:
//
//   | r-- file | r-x file | r-- file | rw- file | rw- anonymous |
//              ^ gives the load bias             .data    .bss

#include "history/data_addresses.h"

#include "history/resolver.h"
#include "symbols/finding/data_symbols.h"

namespace reperf {
namespace {

/// Of one image, between its code and any of its data.
constexpr int kMostRegionsFromCode = 16;

enum class Side : u8 { below, above };

/// The nearest region that starts at or below an address, or above it.
const Region* nearest_region(const RegionNode* node, Address address, Side side) {
  const Region* found = nullptr;
  while (node != nullptr) {
    const bool is_above = address < node->region.start;
    if (is_above == (side == Side::above)) found = &node->region;
    node = is_above ? node->left : node->right;
  }
  return found;
}

const Region* nearest_text(const RegionNode* tree, Address address, Side side) {
  for (int step = 0; step < kMostRegionsFromCode; ++step) {
    const Region* region = nearest_region(tree, address, side);
    if (region == nullptr) break;
    if (region->text_of != TextOf::nothing && region->binary != nullptr) return region;
    address = side == Side::above ? region->start : Address{raw(region->start) - 1};
  }
  return nullptr;
}

/// The code of the image that an address may belong to. `own` holds the address, or is null.
const Region* text_of_image(const RegionNode* tree, const Region* own, Address address) {
  if (own == nullptr || own->binary->identity().kind == BinaryKind::anonymous)
    return nearest_text(tree, address, Side::below);
  for (const Side side : {Side::below, Side::above}) {
    const Region* text = nearest_text(tree, address, side);
    if (text != nullptr && text->binary->identity().path == own->binary->identity().path)
      return text;
  }
  return nullptr;
}

/// Unless it was built with CONFIG_KALLSYMS_ALL, a kernel lists only the bounds of its data.
bool is_section_bound(std::string_view name) {
  return name.starts_with("__start") || name.starts_with("__stop") || name.starts_with("__end") ||
         (name.starts_with('_') &&
          (name.ends_with("_start") || name.ends_with("_begin") || name.ends_with("_end") ||
           name.ends_with("text") || name.ends_with("data")));
}

Frame unless_section_bound(const Frame& frame) {
  return frame.named() && is_section_bound(frame.table->linkage_name(frame.symbol))
             ? Frame{frame.address, frame.binary, frame.offset}
             : frame;
}

}  // namespace

bool starts_heap(const RegionNode* tree, const Region& region) {
  // The kernel leaves a random gap after the program, and puts no other memory near there.
  constexpr u64 kLargestGap = 1025 * kMiB;
  const auto is_plain_memory = [](const Region& some) {
    return some.binary != nullptr && some.binary->identity().kind == BinaryKind::anonymous &&
           some.binary->identity().path == "//anon";
  };
  const auto region_before = [&](const Region& some) {
    return nearest_region(tree, Address{raw(some.start) - 1}, Side::below);
  };
  const Region* last = is_plain_memory(region) ? region_before(region) : nullptr;
  if (last == nullptr || last->end > region.start || region.start - last->end > kLargestGap)
    return false;
  if (is_plain_memory(*last)) {
    const Address end_of_file = last->start;
    last = region_before(*last);
    if (last == nullptr || last->end != end_of_file) return false;
  } else if (last->end == region.start) {
    // Without randomisation there is no gap, but what touches the file is .bss.
    return false;
  }
  if (last->binary == nullptr || last->binary->identity().kind != BinaryKind::file) return false;
  const Region* text = text_of_image(tree, last, last->start);
  return text != nullptr && text->text_of == TextOf::program;
}

Resolver::Image Resolver::image_around(const Region* own, Address address) {
  constexpr size_t kRemembered = 61;
  images_.resize(kRemembered);
  Image& image = images_[own != nullptr ? raw(own->start) % kRemembered : 0];
  if (own != nullptr && image.of == own && image.tree == task().user_regions) return image;
  image = {task().user_regions, own};
  const Region* text = text_of_image(task().user_regions, own, address);
  if (text == nullptr) return image;
  if (const auto bias = text->binary->variables().load_bias(text->start, text->end - text->start,
                                                            FileOffset{text->offset})) {
    image.text = text;
    image.bias = *bias;
  }
  return image;
}

Frame Resolver::resolve_data(CpuMode mode, Address address) {
  const bool in_host = mode == CpuMode::user || mode == CpuMode::kernel;
  if (!in_host) return unless_section_bound(resolve(mode, address));
  // Where the two share no address space, the kernel's own mappings come first for it.
  if (mode == CpuMode::kernel || raw(address) >> 63 != 0) {
    const Frame frame = resolve(CpuMode::kernel, address);
    if (frame.binary->identity().kind != BinaryKind::unknown || raw(address) >> 63 != 0)
      return unless_section_bound(frame);
  }
  const Region* own = find_region(task().user_regions, address, moment_);
  if (own != nullptr && own->binary == nullptr) own = nullptr;
  Frame frame{address, &binaries_.unknown(mode), raw(address)};
  if (own != nullptr) {
    const BinaryKind kind = own->binary->identity().kind;
    if (own->text_of != TextOf::nothing ||
        (kind != BinaryKind::file && kind != BinaryKind::anonymous)) {
      frame = resolve(CpuMode::user, address);
      name(frame);
      return frame;
    }
    frame = {address, own->binary, address - own->start + own->offset};
  }

  const Image image = image_around(own, address);
  if (image.text == nullptr || moment_ < image.text->mapped) return frame;
  const DataSymbols& variables = image.text->binary->variables();
  const ElfAddress place{raw(address) - image.bias};
  if (!variables.holds(place)) return frame;
  frame.binary = image.text->binary;
  if (variables.table() != nullptr) frame.symbol = variables.table()->find(raw(place));
  if (frame.symbol == SymbolIndex::none) return frame;
  frame.table = variables.table();
  frame.symbol_offset = static_cast<u32>(raw(place) - (*frame.table)[frame.symbol].start);
  return frame;
}

}  // namespace reperf
