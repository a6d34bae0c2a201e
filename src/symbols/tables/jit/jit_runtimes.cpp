#include "symbols/tables/jit/jit_runtimes.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// `version` is what follows "python3.".
Runtime python_of_version(std::string_view version) {
  constexpr unsigned kFirstWithTrampolines = 12;
  const auto minor =
      parse_integer<unsigned>(version.substr(0, version.find_first_not_of("0123456789")));
  if (!minor) return Runtime::none;
  return *minor >= kFirstWithTrampolines ? Runtime::python : Runtime::python_before_3_12;
}

}  // namespace

Runtime runtime_in(std::string_view path) {
  std::string_view name = base_name(path);
  // The kernel adds " (deleted)" once a package has been upgraded.
  name = take_until(name, ' ');
  if (name == "libjvm.so") return Runtime::jvm;
  if (name == "libcoreclr.so") return Runtime::dotnet;
  if (name.starts_with("libnode.so") || name == "nodejs" ||
      (name.starts_with("node") &&
       name.find_first_not_of("-.0123456789", 4) == std::string_view::npos))
    return Runtime::node;
  for (const std::string_view prefix : {"python3.", "libpython3."}) {
    if (name.starts_with(prefix)) return python_of_version(name.substr(prefix.size()));
  }
  return Runtime::none;
}

std::string naming_advice(Runtime runtime, Pid pid) {
  switch (runtime) {
    case Runtime::jvm:
      return formatted(
          "Java methods in process {0} have no names. While it runs, 'jcmd {0} Compiler.perfmap' "
          "names them, in this recording too (Java 17 or later). For a JVM that ends sooner, add "
          "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.",
          raw(pid));
    case Runtime::node:
      return formatted(
          "JavaScript functions in process {} have no names. Start it as 'node --perf-basic-prof "
          "--interpreted-frames-native-stack', and record again.",
          raw(pid));
    case Runtime::python:
      return formatted(
          "Python functions in process {} have no names. Start it as 'python -X perf' or with "
          "PYTHONPERFSUPPORT=1, or have it call sys.activate_stack_trampoline(\"perf\"), and "
          "record again.",
          raw(pid));
    case Runtime::python_before_3_12:
      return formatted(
          "Python functions in process {} have no names. Run it under Python 3.12 or later, as "
          "'python -X perf', and record again.",
          raw(pid));
    case Runtime::dotnet:
      return formatted(
          ".NET methods in process {} have no names. Start it with DOTNET_PerfMapEnabled=3, and "
          "record again.",
          raw(pid));
    case Runtime::none: break;
  }
  return {};
}

}  // namespace reperf
