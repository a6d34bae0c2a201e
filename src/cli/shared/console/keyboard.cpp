#include "cli/shared/console/keyboard.h"

#include <sys/ioctl.h>
#include <unistd.h>
#include <string>
#include "base/strings/text.h"
#include "cli/shared/console/console.h"

namespace reperf {
Keyboard::Keyboard(bool wanted) {
  termios settings{};
  if (!wanted || ::tcgetpgrp(STDIN_FILENO) != ::getpgrp() ||
      ::tcgetattr(STDIN_FILENO, &settings) != 0)
    return;
  original_ = settings;
  settings.c_lflag &= ~(ICANON | ECHO);
  settings.c_cc[VMIN] = settings.c_cc[VTIME] = 0;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &settings);
}

Keyboard::~Keyboard() {
  if (original_) ::tcsetattr(STDIN_FILENO, TCSANOW, &*original_);
}

int Keyboard::fd() const { return original_ ? STDIN_FILENO : -1; }

bool Keyboard::asks_to_quit() const {
  int waiting = 0;
  char key = 0;
  while (original_ && ::ioctl(fd(), FIONREAD, &waiting) == 0 && waiting > 0 &&
         ::read(fd(), &key, 1) == 1) {
    if (key == 'q') return true;
  }
  return false;
}

void print_screen(std::string_view text) {
  winsize window{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  std::string screen = "\x1b[H\x1b[2J";
  const size_t width = window.ws_col > 0 ? window.ws_col : text.size();
  for (int row = 1; !text.empty() && row != window.ws_row; ++row)
    screen.append(take_until(text, '\n').substr(0, width)).push_back('\n');
  print(screen);
}

}  // namespace reperf
