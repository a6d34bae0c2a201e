#include "cli/shared/running/run_outcome.h"

#include <csignal>
#include <cstring>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"

namespace reperf {

std::string advice_on_descendants(const Target& target) {
  const size_t count = unobserved_descendants(target).size();
  if (count == 0) return {};
  return formatted(
      "The target has {} that started earlier and went unobserved. Add --tree to include {}.",
      counted(count, "descendant"), count == 1 ? "it" : "them");
}

int conclude_run(const RunOutcome& outcome, const Target& target) {
  if (outcome.interrupted_by != 0) throw EndBySignal{outcome.interrupted_by};
  if (!outcome.command || outcome.command_terminated) return 0;
  if (const int number = outcome.command->signal; number != 0 && number != SIGPIPE) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps that text for each thread.
    print_status(formatted("{}: {}\n", printable(target.command[0]), ::strsignal(number)));
  }
  return outcome.command->status;
}

int conclude_watch(const RunOutcome& outcome, const Target& target) {
  return outcome.interrupted_by != 0 ? 0 : conclude_run(outcome, target);
}

}  // namespace reperf
