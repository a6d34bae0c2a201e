#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/export/exporting.h"
#include "output/script/data_json.h"

namespace reperf {
namespace {

struct ConvertRequest {
  DataJsonOptions options;
  std::string output;
};

int run_convert(InputOptions& input, ConvertRequest& request) {
  const std::string& output = request.output;
  if (output.empty())
    throw Error("data convert needs a file to write", "Name it with --to-json FILE.");
  Recording recording = input.open();
  const mode_t mode = guard_output(output, {input.path()});
  if (output != "-" && !input.is_forced()) {
    const Destination destination = find_destination(output);
    if (destination.kind == Destination::Kind::file && destination.existing)
      throw Error(formatted("'{}' exists", printable(output)), "Add --force to replace it.");
  }
  request.options.filter = input.filter(recording);
  request.options.chains = input.chains();
  const auto session = input.start(std::move(recording), true, output == "-");
  u64 samples = 0;
  write_export(output, mode, [&](const Sink& sink) {
    samples = write_data_json(sink, *session, request.options);
    find_recorded_vms(request.options.filter.vms, *session);
  });
  const int status = input.conclude(*session);
  if (output != "-") {
    print_status(formatted("[ reperf data convert: Wrote {} to {} ]\n", counted(samples, "sample"),
                           printable(output)));
  }
  return status;
}

Command convert_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<ConvertRequest>();
  OptionTable reading = input->input_options();
  option_named(reading, "force").help = "Replace the output, and read a file of another user";
  return {.usage = "--to-json FILE [OPTIONS]",
          .description = "Writes a recording's description and samples as one JSON document.",
          .options =
              OptionTable{text_option("to-json", "FILE", "Where to write, or - for standard output",
                                      request->output),
                          flag("all", "Also write the records of tasks and mappings",
                               request->options.all_records),
                          flag("tod", "Give times in nanoseconds since 1970",
                               request->options.time_of_day)} +
              reading + without(input->analysis_options(), "raw-chains raw-addresses inline"),
          .refused = "to-ctf",
          .run = [=](const Invocation&) { return run_convert(*input, *request); }};
}

}  // namespace

Command data_command() {
  return {.usage = "convert [OPTIONS]",
          .description = "Converts a recording. 'reperf export' writes the formats of other tools.",
          .subcommands = {{"convert", "Write it as JSON, in perf's layout", convert_command}}};
}

}  // namespace reperf
