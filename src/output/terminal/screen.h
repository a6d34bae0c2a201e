#pragma once

#include <memory>
#include "output/terminal/browser.h"

namespace reperf {

/// The terminal, taken over for a browser while this lives.
class Screen {
 public:
  /// Whether input and output are a terminal that can show one.
  static bool is_available();

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  void draw(Browser& browser);
  /// Gives the browser the keys that are waiting, and draws it if there were any. False once the
  /// user wants to leave.
  bool pass_keys(Browser& browser);
  /// Whether a key is waiting, or the terminal has gone.
  static bool has_input();
  /// Passes keys until the user wants to leave.
  void run(Browser& browser);

 private:
  struct Terminal;
  std::unique_ptr<Terminal> terminal_;
};

}  // namespace reperf
