#include "analysis/profile/used_binaries.h"
#include "cli/shared/input_options.h"
#include "cli/syntax/commands.h"
#include "reading/session/packing.h"

namespace reperf {
int run_inject(const Arguments& arguments) {
  InputOptions input({.input = "-"});
  std::string output = "-";
  bool build_ids = false;
  bool all_build_ids = false;
  bool jit = false;
  parse_only_options(
      {"inject", "[OPTIONS]",
       "Copies a recording, and adds what its readers would otherwise have to find.",
       without(input.input_options(), "input") +
           OptionTable{
               valued("i,input", "FILE", "What to read (default: standard input)",
                      [&](std::string_view path) { input.set_path(std::string(path)); }),
               text_option("o,output", "FILE", "Where to write (default: standard output)", output),
               flag("b,build-ids", "Add the build ids of binaries with samples", build_ids),
               flag("buildid-all", "Add those of all binaries", all_build_ids),
               flag("j,jit", "Add the jitdump files and JIT maps", jit)},
       "s,sched-stat v,verbose guest-data guestmount ignore-vmlinux itrace kallsyms "
       "known-build-ids strip vm-time-correlation vmlinux"},
      arguments);
  if (jit && output == "-")
    throw Error("JIT symbols cannot go into a pipe", "Name a file with -o.");
  input.allow_rereading();
  const auto session = input.start(input.open(), false, true);
  std::set<BinaryId> binaries = find_used_binaries(*session, false);
  for (u32 id = 0; all_build_ids && id < session->binaries().size(); ++id)
    binaries.insert(BinaryId{id});
  Features features = session->recording().features;
  if (build_ids || all_build_ids) add_missing_build_ids(features, *session, binaries);
  Recording recording = input.open();
  copy_recording(recording, std::move(features),
                 jit ? collect_jit_files(*session) : std::vector<Attachment>(), output);
  return input.conclude(*session);
}

}  // namespace reperf
