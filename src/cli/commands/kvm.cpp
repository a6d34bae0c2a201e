#include "cli/commands/kvm.h"

#include "base/formatted.h"
#include "base/text.h"
#include "cli/syntax/commands.h"

namespace reperf {
OptionTable guest_file_options(GuestOptions& files) {
  return {
      text_option("guestkallsyms", "FILE", "A copy of the guests' /proc/kallsyms", files.kallsyms),
      text_option("guestmodules", "FILE", "A copy of the guests' /proc/modules", files.modules),
      text_option("guestvmlinux", "FILE", "The guests' kernel image, with symbols", files.vmlinux),
      text_option("guestmount", "DIRECTORY", "Holds each guest's root, named by its monitor's pid",
                  files.mount),
  };
}

int run_kvm(const Arguments& arguments) {
  KvmContext context{.host = false, .guests = true};
  std::optional<std::string> input;
  std::optional<std::string> output;
  bool verbose = false;
  Arguments rest = parse_options(
      {"kvm", "[OPTIONS] stat|record|report|buildid-list|top|diff|export ...",
       "Shows why KVM guests exit (stat), and what hosts and guests run (the others).",
       OptionTable{text_option("i,input", "FILE", "The recording to read", input),
                   text_option("o,output", "FILE", "The recording to write", output),
                   flag("host", "Include the host", context.host),
                   flag("guest", "Include guests (default; --no-guest)", context.guests),
                   flag("v,verbose", "Explain each fallback when opening events", verbose)} +
           guest_file_options(context.guest_files),
       "guest-code"},
      arguments);
  if (!context.host && !context.guests)
    throw Error("neither host nor guests are left", "Add --host.");
  const std::string usual = !context.host    ? "perf.data.guest"
                            : context.guests ? "perf.data.kvm"
                                             : "perf.data.host";
  // perf has one name for both.
  context.input = input.value_or(output.value_or(usual));
  context.output = output.value_or(input.value_or(usual));

  const std::string name = rest.empty() ? "" : rest[0];
  if (!rest.empty()) rest.erase(rest.begin());
  const bool opens_events = abbreviates(name, "record") || name == "top";
  if (verbose && opens_events) rest.insert(rest.begin(), "-v");
  if (verbose && name == "stat" && !rest.empty() && !abbreviates(rest[0], "report"))
    rest.insert(rest.begin() + 1, "-v");
  if (name == "stat") return run_kvm_stat(context, rest);
  if (abbreviates(name, "record")) return run_record_in(context, rest);
  if (abbreviates(name, "report")) return run_report_in(context, rest);
  if (name == "top") return run_top_in(context, rest);
  if (name == "diff") return run_diff_in(context, rest);
  if (name == "export") return run_export_in(context, rest);
  if (name == "buildid-list") return run_buildid_list_in(context, rest);
  throw Error(
      name.empty() ? "kvm needs a command" : formatted("kvm has no command '{}'", printable(name)),
      "Its commands are stat record, stat report, stat live, record, report, buildid-list, top, "
      "diff and export.");
}

}  // namespace reperf
