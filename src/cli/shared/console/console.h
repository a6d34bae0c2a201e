#pragma once

#include <chrono>
#include <string_view>

#include <mutex>
#include "base/error.h"
#include "base/types.h"

namespace reperf {

/// Thrown when nobody reads our output any more, which is no error.
struct OutputClosed {};

/// Thrown to end the process by a signal, once destructors have removed what would outlast it.
struct EndBySignal {
  int number;
};

/// `name` says what the descriptor is, should writing fail.
void write_output(int fd, std::string_view name, std::string_view text);

/// Writes to standard output.
void print(std::string_view text);

/// Writes a result to standard error, where perf has some of its tables and scripts expect them.
/// Unlike a message, it must arrive: a failure is an error.
void print_result_to_stderr(std::string_view text);

/// These write messages to standard error.
void print_status(std::string_view text);
void print_note(std::string_view note);
void print_error(const Error& error);

/// A progress line on standard error, if that is a terminal. It is erased afterwards. Any thread
/// may use it.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  /// An empty activity erases the line.
  void update(std::string_view activity, double share);
  void erase();

 private:
  std::mutex mutex_;
  bool on_terminal_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point next_update_;
};

}  // namespace reperf
