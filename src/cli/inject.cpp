#include "analysis/packing.h"
#include "cli/commands.h"
#include "cli/reading.h"

namespace reperf {
int run_inject(const Arguments& arguments) {
  Reading reading({.input = "-"});
  std::string output = "-";
  bool build_ids = false;
  bool all_build_ids = false;
  bool jit = false;
  parse_only_options(
      {"inject", "[OPTIONS]",
       "Copies a recording, and adds what its readers would otherwise have to find.",
       without(reading.input_options(), "input") +
           OptionTable{
               valued("i,input", "FILE", "What to read (default: standard input)",
                      [&](std::string_view path) { reading.set_path(std::string(path)); }),
               text_option("o,output", "FILE", "Where to write (default: standard output)", output),
               flag("b,build-ids", "Add the build ids of binaries with samples", build_ids),
               flag("buildid-all", "Add those of all binaries", all_build_ids),
               flag("j,jit", "Add the jitdump files and JIT maps", jit)},
       "s,sched-stat v,verbose guest-data guestmount ignore-vmlinux itrace kallsyms "
       "known-build-ids strip vm-time-correlation vmlinux"},
      arguments);
  if (jit && output == "-")
    throw Error("JIT symbols cannot go into a pipe", "Name a file with -o.");
  reading.allow_rereading();
  const auto session = reading.start(reading.open(), false, true);
  std::set<BinaryId> binaries = find_used_binaries(*session, false);
  for (u32 id = 0; all_build_ids && id < session->binaries().size(); ++id)
    binaries.insert(BinaryId{id});
  Features features = session->recording().features;
  if (build_ids || all_build_ids) add_missing_build_ids(features, *session, binaries);
  Recording recording = reading.open();
  copy_recording(recording, std::move(features),
                 jit ? collect_jit_files(*session) : std::vector<Attachment>(), output);
  return reading.conclude(*session);
}

}  // namespace reperf
