#include "kernel/machine/smi_freeze.h"

#include <fcntl.h>

#include <cerrno>
#include <tuple>

#include "base/error.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

/// Returns 0, or an errno.
int write_freeze_switch(const std::string& path, std::string_view value) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file ? write_all(file.get(), value) : errno;
}

}  // namespace

SmiFreeze::SmiFreeze() {
  // The kinds of core of a hybrid processor share the one switch.
  for (const std::string_view pmu : {"cpu", "cpu_core"}) {
    const std::string path =
        formatted("{}/bus/event_source/devices/{}/freeze_on_smi", sysfs_root(), pmu);
    const std::string state = read_line(path);
    if (state.empty()) continue;
    if (state != "0") return;
    if (const int error = write_freeze_switch(path, "1\n"))
      throw system_error(formatted("cannot set {}", path), error, "Run as root.");
    changed_ = path;
    return;
  }
  throw Error("this machine cannot stop its counters for system management interrupts",
              "That takes the PMU of an Intel processor. 'stat -e msr/smi/' may still count them.");
}

SmiFreeze::~SmiFreeze() {
  if (!changed_.empty()) std::ignore = write_freeze_switch(changed_, "0\n");
}

}  // namespace reperf
