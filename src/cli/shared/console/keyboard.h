#pragma once

#include <termios.h>
#include <optional>
#include <string_view>

namespace reperf {

/// Puts the terminal into non-canonical mode without echo while it lives, so that keys arrive at
/// once. It does nothing unless standard input is a terminal and this process is in its foreground.
class Keyboard {
 public:
  explicit Keyboard(bool wanted);
  Keyboard(const Keyboard&) = delete;
  Keyboard& operator=(const Keyboard&) = delete;
  ~Keyboard();

  /// -1 if it does nothing.
  [[nodiscard]] int fd() const;
  /// Whether q was pressed. Does not wait.
  [[nodiscard]] bool asks_to_quit() const;

 private:
  std::optional<termios> original_;
};

/// Clears the terminal, and prints as many of the lines as fit.
void print_screen(std::string_view text);

}  // namespace reperf
