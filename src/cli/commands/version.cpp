#include "base/shared_library.h"
#include "base/strings/formatted.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "cli/shared/console/persona.h"
#include "symbols/tables/disassembler.h"

namespace reperf {
namespace {

/// A line of `perf version --build-options`. It is on only if reperf uses that library.
struct BuildOption {
  std::string_view name;
  bool on;
  std::string_view remark;
};

std::vector<BuildOption> build_options() {
  const auto loads = [](const std::string& library) {
    return static_cast<bool>(SharedLibrary(library.c_str()));
  };
  return {{"dwarf", true, "inlined functions and lines, through libdw"},
          {"libelf", true, "symbols"},
          {"libdw-dwarf-unwind", false, "not needed: reperf unwinds stack copies itself"},
          {"libunwind", false, "not needed"},
          {"libtraceevent", false, "not needed: reperf reads tracepoints' formats itself"},
          {"zlib", true, "compressed debug sections, pprof"},
          {"lzma", true, "MiniDebugInfo"},
          {"zstd", true, "record -z"},
          {"aio", false, "not needed: record always writes from a thread of its own"},
          {"debuginfod", loads("libdebuginfod.so.1"), "on where libdebuginfod is installed"},
          {"libpfm4", loads("libpfm.so.4"), "on where libpfm4 is installed"},
          {"libcapstone", loads(capstone_library()), "on where Capstone is installed"},
          {"bpf", false, "no BPF programs are loaded"},
          {"libperl", false, "no scripts"},
          {"libpython", false, "no scripts"}};
}

int run_version(bool with_build_options) {
  print(persona().version);
  if (!with_build_options) return 0;
  for (const BuildOption& option : build_options())
    print(
        formatted("{:>22}: [ {} ]  # {}\n", option.name, option.on ? "on " : "OFF", option.remark));
  print(persona().after_build_options);
  return 0;
}

}  // namespace

Command version_command() {
  const auto details = std::make_shared<bool>(false);
  return {.description = "Shows the version.",
          .options = {flag("build-options", "Also list features, under perf's names", *details)},
          .run = [=](const Invocation&) { return run_version(*details); }};
}

}  // namespace reperf
