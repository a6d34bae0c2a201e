#include <memory>

#include "cli/commands/commands.h"

namespace reperf {
namespace {

struct KvmRequest {
  KvmContext context{.under_kvm = true, .host = false, .guests = true};
  std::optional<std::string> input;
  std::optional<std::string> output;
  bool reads_guest_memory = false;
};

/// Gives the command --read-guest-memory, as if that stood after its name.
Command with_guest_memory(Command command) {
  if (const Option* option = find_option(command.options, kGuestMemoryOption)) {
    option->apply({});
    return command;
  }
  for (Subcommand& below : command.subcommands)
    below.make = [make = std::move(below.make)] { return with_guest_memory(make()); };
  command.run = [](const Invocation&) -> int {
    throw Error(
        "--read-guest-memory goes only with commands that watch running guests",
        "Those are record, top, stat record and stat live. A recording keeps what was read.");
  };
  return command;
}

KvmContext settle_context(const KvmRequest& request) {
  KvmContext context = request.context;
  if (!context.host && !context.guests)
    throw Error("neither host nor guests are left", "Add --host.");
  const std::string usual = !context.host    ? "perf.data.guest"
                            : context.guests ? "perf.data.kvm"
                                             : "perf.data.host";
  // As in perf, either of -i and -o names the file for both reading and writing.
  context.input = request.input.value_or(request.output.value_or(usual));
  context.output = request.output.value_or(request.input.value_or(usual));
  return context;
}

}  // namespace

Command kvm_command() {
  const auto request = std::make_shared<KvmRequest>();
  KvmContext& context = request->context;
  const auto below = [&](std::string_view name, std::string_view summary,
                         Command (*make)(const KvmContext&)) {
    const auto make_in_context = [request, make] {
      Command command = make(settle_context(*request));
      return request->reads_guest_memory ? with_guest_memory(std::move(command)) : command;
    };
    return Subcommand{name, summary, make_in_context, name == "record" || name == "report", true};
  };
  return {.usage = "[OPTIONS] stat|record|report|buildid-list|top|diff|export|kallsyms ...",
          .description =
              "Shows why KVM guests exit (stat), and what hosts and guests run (the others).",
          .options =
              OptionTable{
                  text_option("i,input", "FILE", "The recording to read", request->input),
                  text_option("o,output", "FILE", "The recording to write", request->output),
                  flag("host", "Include the host", context.host),
                  flag("guest", "Include guests (default; --no-guest)", context.guests),
                  flag("v,verbose", "Explain each fallback when opening events", context.verbose),
                  flag(kGuestMemoryOption, kGuestMemoryHelp, request->reads_guest_memory)} +
              guest_file_options(context.guest_files),
          .refused = "guest-code",
          .subcommands = {
              below("record", "Sample hosts and guests", record_command),
              below("report", "Show where their samples fell", report_command),
              below("top", "Show where their time goes right now", top_command),
              below("stat", "Show why guests exit", kvm_stat_command),
              below("diff", "Compare two recordings of hosts and guests", diff_command),
              below("export", "Export a recording of hosts and guests", export_command),
              below("buildid-list", "List the build ids of hosts and guests", buildid_list_command),
              {"kallsyms", "Print the kernel symbols in a dump of a guest's RAM",
               kvm_kallsyms_command}}};
}

}  // namespace reperf
