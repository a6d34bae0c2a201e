#include "capture/run/launch_server.h"

#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>

#include "base/files/mapping.h"
#include "capture/run/workload.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

/// The kernel's own set, which is shorter than sigset_t.
constexpr size_t kSignalSetSize = 8;
constexpr u64 kNanosToEnd = 2 * kNanosPerSecond;

/// What a child tells the launcher. It lies in a shared mapping, since ThreadSanitizer and some
/// emulators turn vfork into fork.
struct ChildNotes {
  Timestamp started{};
  int exec_error = 0;
};

struct ExecArguments {
  const char* path = nullptr;
  std::vector<char*> argv;
  /// For a script that has no #! line.
  std::vector<char*> script_argv;
};

/// The code and constants of this program and its libraries.
std::vector<std::span<char>> read_only_segments() {
  using Segments = std::vector<std::span<char>>;
  Segments segments;
  const auto add = [](dl_phdr_info* object, size_t, void* list) {
    const u64 page = page_size();
    for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (header.p_type != PT_LOAD || (header.p_flags & PF_W) != 0) continue;
      const u64 address = object->dlpi_addr + header.p_vaddr;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      char* start = reinterpret_cast<char*>(address - address % page);
      static_cast<Segments*>(list)->emplace_back(start, address % page + header.p_memsz);
    }
    return 0;
  };
  ::dl_iterate_phdr(add, &segments);
  return segments;
}

/// It blocks all signals, and ends with the socket or on SIGTERM.
///
/// Its resident size is the least that any program's peak can be, and the kernel maps 64 KiB around
/// each page of code that it runs. So its loop is one stretch of code, which makes system calls
/// through one function of the C library.
class LaunchServer {
 public:
  LaunchServer(std::vector<Program>& programs, int socket)
      : socket_(socket),
        shared_(Mapping::create(-1, sizeof(ChildNotes), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS)) {
    if (!shared_) throw system_error("cannot prepare to start commands", errno);
    notes_ = new (shared_.bytes().data()) ChildNotes;
    for (Program& program : programs) {
      ExecArguments& exec = programs_.emplace_back();
      exec.path = program.path.c_str();
      exec.argv = exec.script_argv = as_exec_list(program.words);
      exec.script_argv[0] = program.path.data();
      exec.script_argv.insert(exec.script_argv.begin(), shell_.data());
    }
    ::sigemptyset(&awaited_);
    ::sigaddset(&awaited_, SIGCHLD);
    ::sigaddset(&awaited_, SIGTERM);
  }

  [[noreturn, gnu::flatten]] void serve(int nothing, int output) {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &original_mask_);
    // If SIGCHLD were ignored, the kernel would discard each exit status.
    const struct sigaction usual {};
    ::sigaction(SIGCHLD, &usual, nullptr);
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(nothing, STDIN_FILENO);
    ::dup2(output, STDOUT_FILENO);
    ::dup2(output, STDERR_FILENO);
    shrink();
    LaunchRequest request;
    while (receive_message(socket_, request)) {
      const LaunchReport report = launch(request);
      if (must_end_ || !send_message(socket_, report)) break;
    }
    ::_exit(0);
  }

 private:
  /// Gives back the code that has run so far, and forgets the peak.
  void shrink() const {
    // The first call of a library function runs the dynamic linker, so that has to be over.
    if (const pid_t child = spawn(nullptr); child > 0) ::waitpid(child, nullptr, 0);
    const UniqueFd peak(::open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
    for (const std::span<char> pages : segments_)
      ::syscall(SYS_madvise, pages.data(), pages.size(), MADV_DONTNEED);
    ::syscall(SYS_write, peak.get(), "5", size_t{1});
  }

  static Timestamp time_now() {
    timespec time{};
    ::syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return Timestamp{time.tv_sec * kNanosPerSecond + time.tv_nsec};
  }

  /// Returns only on failure.
  [[gnu::noinline, gnu::flatten]] void become(const LaunchRequest& request) const {
    if (request.holds) {
      const LaunchReport report{.held = Pid{static_cast<i32>(::syscall(SYS_getpid))}};
      if (char go = 0; !send_message(socket_, report) || !receive_message(socket_, go)) return;
    }
    if (request.discards_stdout) ::syscall(SYS_dup3, STDIN_FILENO, STDOUT_FILENO, 0);
    ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &original_mask_, nullptr, kSignalSetSize);
    const ExecArguments& program = programs_[request.program];
    notes_->started = time_now();
    ::syscall(SYS_execve, program.path, program.argv.data(), environ);
    if (errno == ENOEXEC)
      ::syscall(SYS_execve, shell_.c_str(), program.script_argv.data(), environ);
    notes_->exec_error = errno;
  }

  /// Without a request, the child ends at once.
  [[gnu::noinline]] pid_t spawn(const LaunchRequest* request) const {
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): we have
    // nothing else to do, and the child writes only to its own frames and to the notes.
    const pid_t child = ::vfork();
    if (child != 0) return child;
    if (request != nullptr) become(*request);
    ::_exit(1);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  }

  /// SIGCHLD or SIGTERM; -1 if something else ends the wait.
  [[nodiscard]] long await_signal(std::optional<Timestamp> deadline) const {
    const u64 left = deadline ? *deadline - std::min(*deadline, time_now()) : 0;
    const timespec timeout{static_cast<time_t>(left / kNanosPerSecond),
                           static_cast<long>(left % kNanosPerSecond)};
    return ::syscall(SYS_rt_sigtimedwait, &awaited_, nullptr, deadline ? &timeout : nullptr,
                     kSignalSetSize);
  }

  LaunchReport launch(const LaunchRequest& request) {
    *notes_ = {};
    const pid_t child = spawn(&request);
    if (child < 0) return {.fork_error = errno};
    std::optional<Timestamp> deadline;
    if (request.timeout.count() > 0)
      deadline = time_now() + request.timeout.count() * kNanosPerMilli;
    LaunchReport report;
    Timestamp now{};
    do {
      const bool terminates = await_signal(deadline) == SIGTERM;
      now = time_now();
      must_end_ = must_end_ || terminates;
      if ((terminates && !report.was_ended) || (deadline && now >= *deadline)) {
        ::kill(child, std::exchange(report.was_ended, true) ? SIGKILL : SIGTERM);
        deadline = now + kNanosToEnd;
      }
    } while (::syscall(SYS_wait4, child, &report.status, WNOHANG, &report.used) == 0);
    report.elapsed_nanos = now - notes_->started;
    report.exec_error = notes_->exec_error;
    return report;
  }

  int socket_;
  Mapping shared_;
  ChildNotes* notes_ = nullptr;
  std::string shell_ = "/bin/sh";
  std::vector<ExecArguments> programs_;
  std::vector<std::span<char>> segments_ = read_only_segments();
  sigset_t awaited_{};
  sigset_t original_mask_{};
  bool must_end_ = false;
};

}  // namespace

Pid start_launch_server(std::vector<Program>& programs, int socket, int output,
                        std::initializer_list<int> our_ends) {
  const UniqueFd nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!nothing) throw system_error("cannot open /dev/null", errno);
  LaunchServer server(programs, socket);
  const pid_t child = ::fork();
  if (child < 0) throw cannot_fork(errno);
  if (child > 0) return Pid{child};
  for (const int fd : our_ends) ::close(fd);
  server.serve(nothing.get(), output);
}

}  // namespace reperf
