#pragma once

#include "analysis/report/annotation.h"
#include "analysis/spans/span_table.h"
#include "base/text_buffer.h"

namespace reperf {

/// What a page says around its data.
struct PageFrame {
  std::string title;
  std::vector<std::string> facts;
  std::vector<std::string> warnings;
};

// Each of these is one page that needs nothing else. Its sources are in page/.

/// With `is_comparison`, the profile is an overlay. `annotations` is called last, and may be empty.
void write_profile_page(const Sink& sink, const PageFrame& frame, const Profile& profile,
                        const std::function<std::vector<Annotation>()>& annotations,
                        bool is_comparison);

/// The table is by vCPU, with distributions.
void write_exits_page(const Sink& sink, const PageFrame& frame, const SpanTable& table);

}  // namespace reperf
