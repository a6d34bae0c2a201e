#include "analysis/profile/used_binaries.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/console.h"
#include "cli/shared/input_options.h"
#include "cli/shared/output_guard.h"
#include "reading/session/packing.h"

namespace reperf {
namespace {

struct InjectRequest {
  std::string output = "-";
  bool build_ids = false;
  bool all_build_ids = false;
  bool jit = false;
};

int run_inject(InputOptions& input, const InjectRequest& request) {
  const auto& [output, build_ids, all_build_ids, jit] = request;
  if (!input.names_input()) input.set_path("-");
  if (jit && output == "-")
    throw Error("JIT symbols cannot go into a pipe", "Name a file with -o.");
  guard_output(output, {input.path()}, EarlierOutput::kept_as_old);
  input.allow_rereading();
  const auto session = input.start(input.open(), false, true);
  std::set<BinaryId> binaries = find_used_binaries(*session, false);
  for (u32 id = 0; all_build_ids && id < session->binaries().size(); ++id)
    binaries.insert(BinaryId{id});
  Features features = session->recording().features;
  if (build_ids || all_build_ids) add_missing_build_ids(features, *session, binaries);
  Recording recording = input.open();
  const std::vector<Feature> left_out =
      copy_recording(recording, std::move(features),
                     jit ? collect_jit_files(*session) : std::vector<Attachment>(), output);
  if (!left_out.empty()) {
    print_note(
        formatted("Left out {} that a pipe has no place for. Name a file with -o to keep all.",
                  counted(left_out.size(), "header section")));
  }
  return input.conclude(*session);
}

}  // namespace

Command inject_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<InjectRequest>();
  return {
      .description = "Copies a recording, and adds what its readers would otherwise have to find.",
      .options =
          without(input->input_options(), "input") +
          OptionTable{
              valued("i,input", "FILE", "What to read (default: standard input)",
                     [input](std::string_view path) { input->set_path(std::string(path)); }),
              text_option("o,output", "FILE", "Where to write (default: standard output)",
                          request->output),
              flag("b,build-ids", "Add the build ids of binaries with samples", request->build_ids),
              flag("buildid-all", "Add those of all binaries", request->all_build_ids),
              flag("j,jit", "Add the jitdump files and JIT maps", request->jit)},
      .refused =
          "s,sched-stat v,verbose guest-data guestmount ignore-vmlinux itrace kallsyms "
          "known-build-ids strip vm-time-correlation vmlinux",
      .run = [=](const Invocation&) { return run_inject(*input, *request); }};
}

}  // namespace reperf
