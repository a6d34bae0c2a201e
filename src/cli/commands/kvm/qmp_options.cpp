#include "cli/commands/kvm/qmp_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/sampling/sampler.h"
#include "cli/shared/console/console.h"

namespace reperf {

OptionTable QmpOptions::options() {
  return {valued("qmp", "[VM=]SOCKET",
                 "Ask QEMU there for its devices, or its counters; give it once for each VM",
                 [this](std::string_view text) { watch_.add(text); })};
}

void QmpOptions::start(bool awaits_command) {
  for (const std::string& path : watch_.start(awaits_command))
    print_note(formatted("Nothing listens on '{}' yet. It is asked as soon as QEMU does.",
                         printable(path)));
}

void QmpOptions::adjust(CaptureOptions& capture) {
  if (!given()) return;
  start(!capture.target.command.empty());
  capture.guest_file_makers.push_back(watch_.maker());
}

}  // namespace reperf
