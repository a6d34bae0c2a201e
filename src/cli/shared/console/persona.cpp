#include "cli/shared/console/persona.h"

#include <cerrno>

namespace reperf {
namespace {

constexpr Persona kOwnPersona{
    .name = "reperf",
    .version = "reperf version " REPERF_VERSION "\n",
    .after_build_options = "",
    .offline_cpus_sentence = "",
    .always_shows_config = false,
    .adds_call_percentiles = true,
    .prints_advice_as_comments = false,
    .fails_on_cut_recording = false,
};

constexpr Persona kPerfPersona{
    .name = "perf",
    // Tools choose their options by the version of perf whose command line and text we follow.
    .version = "perf version 6.1.0 (reperf " REPERF_VERSION ")\n",
    // hotspot offers off-CPU profiling only if it finds the quoted words somewhere in the text.
    .after_build_options =
        "# Tracepoints work as in a perf that says \"libtraceevent: [ on  ]\".\n",
    .offline_cpus_sentence = "No supported events found. ",
    .always_shows_config = true,
    // Scripts expect each row to end with its deviation.
    .adds_call_percentiles = false,
    // Scripts take any text on standard error for a failure.
    .prints_advice_as_comments = true,
    .fails_on_cut_recording = true,
};

}  // namespace

const Persona& persona() {
  return std::string_view(program_invocation_short_name).starts_with("perf") ? kPerfPersona
                                                                             : kOwnPersona;
}

}  // namespace reperf
