#include "analysis/profile/used_binaries.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/export/disclosure.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/input/input_options.h"
#include "reading/samples/unwound_copy.h"
#include "reading/session/packing.h"

namespace reperf {
namespace {

int run_archive(InputOptions& input, const std::optional<std::string>& output,
                const Disclosure& disclosure, const Arguments& rest) {
  if (rest.size() > (input.names_input() ? 0 : 1))
    throw Error("an archive holds one recording", "Name only that one.");
  if (!rest.empty()) input.set_path(rest[0]);
  input.allow_rereading();
  const std::string path =
      output.value_or((input.path() == "-" ? "perf.data" : input.path()) + ".archive");
  if (path == "-") throw Error("an archive cannot go into a pipe", "Name a file with -o.");

  guard_output(path, {input.path()}, EarlierOutput::kept_as_old);
  const auto session = input.start(input.open(), true, false);
  const std::set<BinaryId> used = find_used_binaries(*session, true);
  std::vector<Attachment> files = collect_symbol_files(*session, used);
  const size_t count = files.size();
  CopyChanges changes{.drops_arguments = !disclosure.arguments};
  const EventList unwound_events = without_stack_copies(session->recording().events);
  if (session->recording().events.samples(PERF_SAMPLE_STACK_USER) && !disclosure.stack_copies) {
    if (session->counts().hardware_trace_bytes > 0)
      throw Error("stack copies cannot be taken out of a recording with hardware trace",
                  "Keep them with --with-stack-copies.");
    changes.events = &unwound_events;
    changes.write_records = [&](RecordingWriter& writer) {
      write_unwound_records(*input.start(input.open(), false, false), unwound_events, writer);
    };
  }
  Recording recording = input.open();
  copy_recording(recording, session->recording().features, std::move(files), path, changes);
  input.end_progress();
  print_status(
      formatted("Packed the recording and {} into {}.\n", counted(count, "file"), printable(path)));
  return input.conclude(*session);
}

}  // namespace

Command archive_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto output = std::make_shared<std::optional<std::string>>();
  const auto disclosure = std::make_shared<Disclosure>();
  return {.usage = "[OPTIONS] [FILE]",
          .description =
              "Packs a recording and its symbols into one file, which -i opens on any machine.",
          .options =
              input->input_options() +
              OptionTable{
                  text_option("o,output", "FILE",
                              "Where to write (default: the input's name and .archive)", *output),
                  disclosure->arguments_option(), disclosure->stack_copies_option()} +
              input->symbol_options(),
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) {
            return run_archive(*input, *output, *disclosure, call.operands);
          }};
}

}  // namespace reperf
