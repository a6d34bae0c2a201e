#pragma once

#include "output/page/html_page.h"
#include "output/report/diff_text.h"

namespace reperf {

struct PageOfStore;

/// Writes the page of `diff`. `frames` and `profiles` each have the older recording's and
/// then the newer one's. The profiles have whole chains, and the key comm unless they are from a
/// `store`.
void write_diff_page(const Sink& sink, std::span<const PageFrame> frames,
                     std::vector<Profile> profiles, std::span<const Comparison> comparisons,
                     const DiffStyle& style, const PageOfStore* store = nullptr);

}  // namespace reperf
