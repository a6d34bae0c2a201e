// Runs a program, and fails one of its system calls: fail_call N PROGRAM [ARGUMENT...]
//
// The calls of all the program's threads are numbered together from 1; those of its children are
// left alone. So is the dynamic loader: the first call is the first fcntl, with which reperf
// starts. A seccomp filter hands each call to this process, which lets it go on or answers with an
// error. When the program and all its children have ended, this prints the program's exit status,
// how many calls it made, and the name or number of the one that failed.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <tuple>

namespace {

constexpr int kUnsupported = 77;

std::atomic<int> listener = -1;
std::atomic<long> calls = 0;
std::atomic<long> failed_call = -1;
std::atomic<const char*> failed_name = "other";

struct Fault {
  const char* name;
  /// 0 for a call that no kernel fails when its arguments are right.
  int error;
};

Fault fault_for(long call) {
  switch (call) {
    case SYS_brk:
    case SYS_clock_gettime:
      // It frees the descriptor even when it fails, which an answer in its place would not.
    case SYS_close:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_futex:
    case SYS_getegid:
    case SYS_geteuid:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_prlimit64:
    case SYS_rseq:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_rt_sigreturn:
    case SYS_set_tid_address:
    case SYS_uname:
#ifdef SYS_arch_prctl
    case SYS_arch_prctl:
#endif
      return {"", 0};
    case SYS_clone:
    case SYS_clone3: return {"clone", EAGAIN};

    case SYS_eventfd2:
    case SYS_openat:
    case SYS_pipe2:
    case SYS_signalfd4: return {"open", EMFILE};
    case SYS_fdatasync:
    case SYS_fsync: return {"sync", EIO};
    case SYS_ioctl: return {"ioctl", ENOMEM};
    case SYS_linkat: return {"link", ENOSPC};
    case SYS_mmap: return {"mmap", ENOMEM};
    case SYS_perf_event_open: return {"perf_event_open", ENOMEM};
    case SYS_pread64: return {"pread", EIO};
    case SYS_pwrite64:
    case SYS_sendfile:
    case SYS_write: return {"write", ENOSPC};
    case SYS_read: return {"read", ENOMEM};
    default: return {"other", ENOMEM};
  }
}

/// The filter binds this thread and what it starts, but not the main thread, which answers.
[[noreturn]] void run_program(char** words) {
  sock_filter hand_over = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  const sock_fprog filter{1, &hand_over};
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const long fd =
      ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
  if (fd < 0) ::_exit(kUnsupported);
  listener = static_cast<int>(fd);
  const pid_t program = ::fork();
  if (program == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    ::execv(words[0], words);
    ::_exit(127);
  }
  int status = 0;
  ::waitpid(program, &status, 0);
  while (::wait(nullptr) > 0) {
  }
  std::printf("\n%d %ld %s:%ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
              calls.load(), failed_name.load(), failed_call.load());
  std::ignore = std::fflush(stdout);
  ::_exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long chosen = std::strtol(argv[1], nullptr, 10);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  std::thread(run_program, argv + 2).detach();
  while (listener < 0) std::this_thread::yield();

  bool loaded = false;
  for (long program = 0;;) {
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    const Fault fault = fault_for(call.data.nr);
    if (program == 0 && call.data.nr == SYS_execve) program = call.pid;
    loaded = loaded || (program != 0 && call.data.nr == SYS_fcntl);
    if (loaded && fault.error != 0 && ::syscall(SYS_tgkill, program, call.pid, 0) == 0 &&
        ++calls == chosen) {
      failed_call = call.data.nr;
      failed_name = fault.name;
      answer = {.id = call.id, .error = -fault.error};
    }
    // Before Linux 5.5, a call cannot be let go on.
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) != 0 && errno == EINVAL)
      ::_exit(kUnsupported);
  }
}
