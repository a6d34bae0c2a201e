#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace reperf {

/// The codes of keys that type no character.
enum SpecialKey : int {
  kKeyUp = 0x200000,
  kKeyDown,
  kKeyLeft,
  kKeyRight,
  kKeyPageUp,
  kKeyPageDown,
  kKeyHome,
  kKeyEnd,
  kKeyBackspace,
  kKeyBackTab,
  kKeyHelp,
  kKeyEnter = '\n',
  kKeyEscape = 27
};

struct ScreenLine {
  enum class Look : u8 { plain, faint, warm, hot, heading, chosen };

  std::string text;
  Look look = Look::plain;
};

/// For a line with this share, in percent.
ScreenLine::Look look_for(double share);

/// The text in lines of at most `width` characters, broken at spaces where it has them.
std::vector<std::string> wrapped(std::string_view text, size_t width);

/// What one view of the browser shows: lines under two headings, with a cursor, that scroll.
class Pane {
 public:
  std::string title;
  std::string columns;
  std::vector<ScreenLine> lines;
  /// Stands in for the lines if there are none.
  std::string if_empty;
  /// For the footer. On a narrow screen those before the last go first.
  std::vector<std::string> hints;
  /// Without one, the keys scroll the text.
  bool has_cursor = true;
  size_t cursor = 0;

  /// False if it is not a key that moves.
  bool move(int key);
  /// The headings and the lines around the cursor, `height` in all.
  std::vector<ScreenLine> render(size_t width, size_t height);
  [[nodiscard]] std::string footer(size_t width) const;

 private:
  [[nodiscard]] size_t last_position() const;

  size_t top_ = 0;
  size_t left_ = 0;
  size_t page_ = 1;
};

}  // namespace reperf
