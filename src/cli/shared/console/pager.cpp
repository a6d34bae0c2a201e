#include "cli/shared/console/pager.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <tuple>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

/// If this fails there is nowhere left to say so.
void write_to_standard_error(std::string_view text) {
  std::ignore = write_all(STDERR_FILENO, text);
}

void wait_for_pager(pid_t process) {
  while (::waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
  }
}

/// 0 if it cannot be started.
pid_t spawn_pager(const std::string& command, int input) {
  // The shell must outlast a Ctrl-C that the pager survives. cat stands in for a missing pager.
  std::string script = formatted(
      "trap : INT QUIT; export LESS=\"${{LESS-FRSX}}\"\n{}\ncase $? in 126|127) exec cat;; esac",
      command);
  std::string name = "sh";
  std::string option = "-c";
  const std::array<char*, 4> words{name.data(), option.data(), script.data(), nullptr};

  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  sigset_t broken_pipe{};
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t process = 0;
  const int error =
      ::posix_spawn(&process, "/bin/sh", &actions, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? process : 0;
}

/// Unlike `environment`, this tells an empty variable from one that is not set.
std::optional<std::string> variable_if_set(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet.
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace

std::string choose_pager(const std::optional<std::string>& configured) {
  if (::tcgetpgrp(STDOUT_FILENO) != ::getpgrp()) return {};
  for (const auto& choice : {variable_if_set("PERF_PAGER"), configured, variable_if_set("PAGER")}) {
    if (choice) return trim(*choice) == "cat" ? "" : std::string(trim(*choice));
  }
  if (const std::string kind = environment("TERM"); kind.empty() || kind == "dumb") return {};
  return "if command -v less >/dev/null; then less; else cat; fi";
}

Pager::Pager(std::string command) : command_(std::move(command)) {
  if (!command_.empty()) current_ = this;
}

Pager::~Pager() {
  if (current_ != this) return;
  finish();
  current_ = nullptr;
}

void Pager::start() {
  Pipe pipe = make_pipe();
  if (std::exchange(shows_progress_, false)) write_to_standard_error(kEraseLine);
  process_ = spawn_pager(std::exchange(command_, {}), pipe.read.get());
  if (process_ == 0) return;
  pipe_ = std::move(pipe.write);
  holds_messages_ = ::isatty(STDERR_FILENO) != 0;
  // A pager that was quit then shows as an error from write, which ends the command with status 0.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  struct sigaction action {};
  action.sa_handler = end_by_signal;
  for (size_t index = 0; index < kSignals.size(); ++index) {
    ::sigaction(kSignals[index], nullptr, &original_actions_[index]);
    if (original_actions_[index].sa_handler == SIG_DFL)
      ::sigaction(kSignals[index], &action, nullptr);
  }
}

void Pager::end_by_signal(int number) {
  if (const Pager* pager = current_) {
    // This ends the pager's input, while other threads may still write to the descriptor.
    ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), pager->pipe_.get());
    wait_for_pager(pager->process_);
  }
  std::ignore = std::signal(number, SIG_DFL);
  std::ignore = std::raise(number);
}

int Pager::output() {
  Pager* pager = current_;
  if (pager == nullptr) return STDOUT_FILENO;
  const std::scoped_lock lock(pager->mutex_);
  if (!pager->command_.empty()) pager->start();
  return pager->pipe_ ? pager->pipe_.get() : STDOUT_FILENO;
}

void Pager::print_message(std::string_view text) {
  if (Pager* pager = current_) {
    const std::scoped_lock lock(pager->mutex_);
    if (pager->holds_messages_) {
      pager->held_ += text;
      return;
    }
  }
  write_to_standard_error(text);
}

void Pager::print_progress(std::string_view text) {
  std::unique_lock<std::mutex> lock;
  if (Pager* pager = current_) {
    lock = std::unique_lock(pager->mutex_);
    if (pager->holds_messages_) return;
    pager->shows_progress_ = !text.empty();
  }
  write_to_standard_error(formatted("{}{}", kEraseLine, text));
}

void Pager::finish() {
  Pager* pager = current_;
  if (pager == nullptr) return;
  const std::scoped_lock lock(pager->mutex_);
  if (!pager->pipe_) return;
  // Our work is done, so a Ctrl-C from here on is meant for the pager alone.
  for (const int number : {SIGINT, SIGQUIT}) std::ignore = std::signal(number, SIG_IGN);
  pager->pipe_.reset();
  wait_for_pager(pager->process_);
  for (size_t index = 0; index < kSignals.size(); ++index)
    ::sigaction(kSignals[index], &pager->original_actions_[index], nullptr);
  pager->holds_messages_ = false;
  write_to_standard_error(std::exchange(pager->held_, {}));
}

}  // namespace reperf
