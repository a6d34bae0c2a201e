#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <string>

#include "base/files/file.h"

namespace reperf {

/// The shell command for a pager: PERF_PAGER, `configured`, PAGER or less. It is empty if that says
/// to use none, or if standard output is no terminal that we may take over.
std::string choose_pager(const std::optional<std::string>& configured);

/// Sends what `print` gets through a pager while it lives. There is one at a time.
///
/// The pager starts with the first text, so a command that opens the browser or fails gets none.
/// Standard output stays the terminal, and so commands still see its size and use its colours. From
/// then on the terminal is the pager's: messages wait until it has ended, where they are seen
/// however early it was quit, and a signal ends us only after it.
class Pager {
 public:
  explicit Pager(std::string command);
  Pager(const Pager&) = delete;
  Pager& operator=(const Pager&) = delete;
  ~Pager();

  /// Where text for standard output goes now.
  static int output();
  /// Writes to standard error, now or after the pager.
  static void print_message(std::string_view text);
  /// Replaces the progress line, unless the pager has the terminal. An empty text erases it.
  static void print_progress(std::string_view text);
  /// Waits for the pager's end, and prints the messages that were held back.
  static void finish();

 private:
  static constexpr std::array kSignals{SIGINT, SIGQUIT, SIGTERM, SIGHUP};

  void start();
  static void end_by_signal(int number);

  /// Standard output belongs to the whole process, and a signal handler can reach nothing else.
  static inline std::atomic<Pager*> current_ = nullptr;

  std::mutex mutex_;
  /// Empty once it was started.
  std::string command_;
  pid_t process_ = 0;
  UniqueFd pipe_;
  bool holds_messages_ = false;
  bool shows_progress_ = false;
  std::string held_;
  std::array<struct sigaction, kSignals.size()> original_actions_{};
};

}  // namespace reperf
