#include "cli/shared/input/default_input.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "cli/shared/console/console.h"

namespace reperf {
namespace {

/// A recorder that starts together with us speaks within this time, and needs no remark.
constexpr int kSilentWaitMillis = 500;

/// The poll events of standard input; 0 if there were none in time. -1 waits for ever.
int wait_for_standard_input(int timeout_millis) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  while (::poll(&input, 1, timeout_millis) < 0) {
    if (errno != EINTR)
      throw system_error("cannot wait for standard input", errno, "Name the recording with -i.");
  }
  return input.revents;
}

}  // namespace

std::string default_input_path() {
  struct stat input {};
  if (::fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode)) return "perf.data";
  // A parent may have left an idle pipe there. Only this remark depends on time, never the choice.
  if (::access("perf.data", F_OK) == 0 && wait_for_standard_input(kSilentWaitMillis) == 0)
    print_note(
        "Waiting for a recording on standard input. To read the file here, add -i perf.data.");
  return (wait_for_standard_input(-1) & POLLIN) != 0 ? "-" : "perf.data";
}

}  // namespace reperf
