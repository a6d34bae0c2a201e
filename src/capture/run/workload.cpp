#include "capture/run/workload.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotExecutable = 126;
constexpr int kKilledBase = 128;

std::string advice_for(const std::string& program, int error_number) {
  if (error_number == EACCES) return "Name a program that this user may execute (chmod +x).";
  if (error_number != ENOENT) return {};
  if (program.find('/') == std::string::npos && ::access(program.c_str(), X_OK) == 0) {
    return formatted("It is not in PATH; write ./{} for the one here.", program);
  }
  return "Check its spelling and PATH, or give its full path.";
}

u64 to_nanos(const timeval& time) { return time.tv_sec * kNanosPerSecond + time.tv_usec * 1000; }

template <class T>
bool read_value(int fd, T& value) {
  ssize_t got = 0;
  do {
    got = ::read(fd, &value, sizeof value);
  } while (got < 0 && errno == EINTR);
  return got == sizeof value;
}

}  // namespace

CannotRun::CannotRun(const std::string& program, int error_number)
    : Error(system_error(formatted("cannot run '{}'", printable(program)), error_number,
                         advice_for(program, error_number))),
      status_(error_number == ENOENT ? kNotFound : kNotExecutable) {}

std::vector<char*> as_exec_list(std::vector<std::string>& words) {
  std::vector<char*> list(words.size() + 1);
  std::transform(words.begin(), words.end(), list.begin(),
                 [](std::string& word) { return word.data(); });
  return list;
}

Error cannot_fork(int error_number) {
  return system_error("cannot start a process", error_number,
                      error_number == EAGAIN
                          ? "Raise the limit on processes (ulimit -u, or the cgroup's pids.max)."
                          : "");
}

CommandExit command_exit(int status, const rusage& usage) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return {signal != 0 ? kKilledBase + signal : WEXITSTATUS(status), signal,
          to_nanos(usage.ru_utime), to_nanos(usage.ru_stime)};
}

Workload::Workload(std::vector<std::string> command, std::vector<std::string> variables,
                   const SignalWatch& signals, const rlimit& descriptor_limit,
                   bool stdout_to_stderr)
    : program_(command.at(0)) {
  const std::vector<char*> argv = as_exec_list(command);
  const std::vector<char*> envp = as_exec_list(variables);
  Pipe gate = make_pipe();
  Pipe result = make_pipe();

  const pid_t child = ::fork();
  if (child < 0) throw cannot_fork(errno);
  if (child == 0) {
    gate.write.reset();
    signals.restore();
    if (stdout_to_stderr) ::dup2(STDERR_FILENO, STDOUT_FILENO);
    ::setrlimit(RLIMIT_NOFILE, &descriptor_limit);
    if (char go = 0; read_value(gate.read.get(), go)) {
      ::execvpe(argv[0], argv.data(), envp.data());
      const int error = errno;
      static_cast<void>(
          write_all(result.write.get(), {reinterpret_cast<const char*>(&error), sizeof error}));
    }
    ::_exit(kNotFound);
  }
  pid_ = Pid{child};
  StopSignals::set_command(pid_);
  gate_ = std::move(gate.write);
  exec_result_ = std::move(result.read);
}

Workload::~Workload() {
  if (gate_) {
    gate_.reset();
    reap(0);
  } else {
    terminate();
  }
  StopSignals::set_command(Pid::none);
}

void Workload::release() {
  // EPIPE means that the child was killed meanwhile, and its exit status tells the story.
  if (const int error = write_all(gate_.get(), std::string_view("g")); error != 0 && error != EPIPE)
    throw system_error(formatted("cannot start '{}'", printable(program_)), error);
  gate_.reset();
  if (int error = 0; read_value(exec_result_.get(), error)) {
    reap(0);
    throw CannotRun(program_, error);
  }
}

const std::optional<CommandExit>& Workload::poll_exit() {
  if (!exit_ && !reap(WNOHANG))
    throw system_error(formatted("cannot wait for '{}'", printable(program_)), errno);
  return exit_;
}

void Workload::terminate() {
  // Until it is reaped, its id cannot be another process's.
  if (!exit_) reap(WNOHANG);
  if (!exit_) ::kill(raw(pid_), SIGTERM);
}

bool Workload::reap(int options) {
  int status = 0;
  rusage usage{};
  if (const pid_t ended = ::wait4(raw(pid_), &status, options, &usage); ended <= 0)
    return ended == 0;
  StopSignals::set_command(Pid::none);
  exit_ = command_exit(status, usage);
  return true;
}

}  // namespace reperf
