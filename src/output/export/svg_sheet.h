#pragma once

#include <span>
#include <string>

#include "base/strings/text_buffer.h"

namespace reperf {

/// An SVG picture of fixed width that is filled from the top down. It needs no script and no other
/// file, and brings its own background, so it reads on any page. Any text may be given to it.
class SvgSheet {
 public:
  struct LegendEntry {
    std::string name;
    std::string colour;
  };
  struct Box {
    /// In parts of the sheet's width.
    double left = 0;
    double width = 0;
    /// Counted from the bottom of its block.
    u32 row = 0;
    /// A light one, as "#rrggbb".
    std::string colour;
    std::string name;
    /// Its tooltip has this after the name.
    std::string details;
  };

  explicit SvgSheet(std::string title);

  void add_heading(std::string_view text);
  void add_remark(std::string_view text);
  void add_legend(std::span<const LegendEntry> entries);
  /// Makes room for the boxes that follow.
  void start_block(u32 rows);
  void add_box(const Box& box);

  void write(const Sink& sink);

 private:
  void add_line(std::string_view text, int size, std::string_view attributes);

  std::string title_;
  TextBuffer body_;
  /// The lower edge of what has been added, in pixels.
  int bottom_ = 6;
};

}  // namespace reperf
