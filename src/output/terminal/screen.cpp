#include "output/terminal/screen.h"

#include <poll.h>
#include <unistd.h>
#include <clocale>
#include <cwchar>
#include <tuple>
#include "base/strings/text.h"

// Its macros have names such as move and erase.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace reperf {
namespace {

int browser_key(int key) {
  switch (key) {
    case KEY_UP: return kKeyUp;
    case KEY_DOWN: return kKeyDown;
    case KEY_LEFT: return kKeyLeft;
    case KEY_RIGHT: return kKeyRight;
    case KEY_PPAGE: return kKeyPageUp;
    case KEY_NPAGE: return kKeyPageDown;
    case KEY_HOME: return kKeyHome;
    case KEY_END: return kKeyEnd;
    case KEY_BTAB: return kKeyBackTab;
    case KEY_F(1): return kKeyHelp;
    case KEY_ENTER: return kKeyEnter;
    case KEY_BACKSPACE:
    case '\b':
    case '\x7f': return kKeyBackspace;
    default: return key < KEY_MIN ? key : 0;
  }
}

attr_t attributes_for(ScreenLine::Look look) {
  switch (look) {
    case ScreenLine::Look::faint: return A_DIM;
    case ScreenLine::Look::warm: return COLOR_PAIR(1);
    case ScreenLine::Look::hot: return COLOR_PAIR(2);
    case ScreenLine::Look::heading: return A_BOLD;
    case ScreenLine::Look::chosen: return A_REVERSE;
    case ScreenLine::Look::plain: break;
  }
  return A_NORMAL;
}

/// What stands for the start of the text if the locale cannot show that, and how many bytes it
/// takes.
std::pair<wchar_t, size_t> stand_in_for(std::string_view text) {
  for (const auto& [arrow, plain] :
       {std::pair("↑", L'^'), std::pair("↓", L'v'), std::pair("→", L'>'), std::pair("←", L'<')}) {
    if (text.starts_with(arrow)) return {plain, std::string_view(arrow).size()};
  }
  return {L'?', 1};
}

/// The text, cut or padded to so many columns.
std::wstring fitted(std::string_view text, int columns) {
  std::wstring wide;
  std::mbstate_t state{};
  while (!text.empty()) {
    wchar_t character = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it has a state of its own.
    size_t size = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (size == 0 || size > text.size() || ::wcwidth(character) < 0) {
      std::tie(character, size) = stand_in_for(text);
      state = {};
    }
    if (::wcwidth(character) > columns) break;
    columns -= ::wcwidth(character);
    wide += character;
    text.remove_prefix(size);
  }
  return wide.append(columns, L' ');
}

}  // namespace

struct Screen::Terminal {
  SCREEN* screen;
};

bool Screen::is_available() {
  return ::isatty(STDOUT_FILENO) != 0 && ::tcgetpgrp(STDIN_FILENO) == ::getpgrp() &&
         !is_one_of(environment("TERM"), "dumb unknown") && !environment("TERM").empty();
}

Screen::Screen() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread depends on the locale.
  std::ignore = std::setlocale(LC_CTYPE, "");
  // A server often lacks the description of the terminal that one logs in from.
  for (const char* kind : {static_cast<const char*>(nullptr), "xterm", "vt100"}) {
    if (SCREEN* screen = terminal_ ? nullptr : ::newterm(kind, stdout, stdin))
      terminal_ = std::make_unique<Terminal>(Terminal{screen});
  }
  if (!terminal_)
    throw Error("there is no description of this terminal",
                "Add --stdio, or install ncurses-base.");
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(25);
  if (!::has_colors() || !environment("NO_COLOR").empty()) return;
  ::start_color();
  ::use_default_colors();
  ::init_pair(1, COLOR_GREEN, -1);
  ::init_pair(2, COLOR_RED, -1);
}

Screen::~Screen() {
  ::endwin();
  ::delscreen(terminal_->screen);
}

void Screen::draw(Browser& browser) {
  int row = 0;
  for (const ScreenLine& line : browser.render(::getmaxx(stdscr), ::getmaxy(stdscr))) {
    ::wattrset(stdscr, static_cast<int>(attributes_for(line.look)));
    ::mvwaddwstr(stdscr, row++, 0, fitted(line.text, ::getmaxx(stdscr)).c_str());
  }
  ::wrefresh(stdscr);
}

bool Screen::pass_keys(Browser& browser) {
  bool any = false;
  for (int key = 0; (key = ::wgetch(stdscr)) != ERR; any = true) {
    if (key != KEY_RESIZE && !browser.press(browser_key(key))) return false;
    if (!browser.has_work()) continue;
    draw(browser);
    browser.finish_work();
  }
  if (any) draw(browser);
  return true;
}

bool Screen::has_input() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return ::poll(&input, 1, 0) > 0;
}

void Screen::run(Browser& browser) {
  draw(browser);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  // A change of size interrupts the wait, and then shows as a key. One that comes just before the
  // wait does not.
  constexpr int kLongestWaitMillis = 500;
  while (pass_keys(browser) && (input.revents & (POLLHUP | POLLERR)) == 0)
    ::poll(&input, 1, kLongestWaitMillis);
}

}  // namespace reperf
