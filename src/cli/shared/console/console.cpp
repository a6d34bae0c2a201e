#include "cli/shared/console/console.h"

#include <unistd.h>

#include <cerrno>

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/pager.h"

namespace reperf {
namespace {

using namespace std::chrono_literals;

constexpr auto kQuietStart = 200ms;
constexpr auto kUpdateInterval = 100ms;

/// Messages quote names from recordings and from the user. Whatever slips through unescaped can
/// neither steer the terminal nor, since further lines are indented, pass for a message of its own.
std::string printable_lines(std::string_view message) {
  std::string text = printable(take_until(message, '\n'));
  while (!message.empty()) {
    text += message.starts_with(' ') ? "\n" : "\n  ";
    text += printable(take_until(message, '\n'));
  }
  return text;
}

}  // namespace

void write_output(int fd, std::string_view name, std::string_view text) {
  const int error = write_all(fd, text);
  if (error == EPIPE) throw OutputClosed{};
  if (error != 0)
    throw system_error(formatted("cannot write to {}", name), error,
                       "Free some space, or send it elsewhere.");
}

void print(std::string_view text) {
  if (!text.empty()) write_output(Pager::output(), "standard output", text);
}

void print_result_to_stderr(std::string_view text) {
  write_output(STDERR_FILENO, "standard error", text);
}

void print_status(std::string_view text) { Pager::print_message(text); }

void print_note(std::string_view note) {
  print_status(formatted("reperf: {}\n", printable_lines(note)));
}

void print_error(const Error& error) {
  print_note(error.what());
  if (!error.fix().empty()) print_status(formatted("  {}\n", printable_lines(error.fix())));
}

ProgressLine::ProgressLine()
    : on_terminal_(::isatty(STDERR_FILENO) != 0),
      next_update_(std::chrono::steady_clock::now() + kQuietStart) {}

void ProgressLine::update(std::string_view activity, double share) {
  if (activity.empty()) return erase();
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || now < next_update_) return;
  next_update_ = now + kUpdateInterval;
  visible_ = true;
  Pager::print_progress(formatted("{}: {}%", activity, static_cast<int>(100 * share)));
}

void ProgressLine::erase() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(visible_, false)) Pager::print_progress({});
}

}  // namespace reperf
