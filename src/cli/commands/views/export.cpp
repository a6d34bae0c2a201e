#include "cli/commands/views/export.h"

#include "analysis/profile/profiler.h"
#include "analysis/spans/rules/kvm_rules.h"
#include "cli/commands/commands.h"
#include "cli/commands/kvm/device_options.h"
#include "cli/commands/kvm/exits_export.h"
#include "cli/shared/export/exporting.h"
#include "cli/shared/export/timeline_export.h"
#include "cli/syntax/choices.h"

namespace reperf {
namespace {

bool samples_only_guests(const Recording& recording) {
  return std::any_of(
      recording.events.begin(), recording.events.end(),
      [](const RecordedEvent& event) { return event.attr.has(AttrFlag::exclude_host); });
}

}  // namespace

int run_export(InputOptions& input, const ExportRequest& request,
               const std::vector<GivenDevices>& devices) {
  const ProfileExport exporter(request);
  const std::string output = request.output.value_or("-");
  const mode_t mode = guard_output(output, {input.path()});
  const bool is_timeline = exporter.format() == ExportFormat::perfetto;
  if (is_timeline) input.allow_rereading();
  Recording recording = input.open();
  ProfileOptions options = exporter.profile_options(input.filter(recording), input.chains());
  // Its rows then have the recording's start as their time.
  if (exporter.format() == ExportFormat::parquet && !recording.events.samples(PERF_SAMPLE_TIME))
    std::erase(options.keys.list, &kTimeKey);
  const bool of_exits = has_kvm_exits(recording) && !is_timeline && !request.sort.given() &&
                        !options.filter.critical_path;
  const bool is_exits_page = of_exits && exporter.format() == ExportFormat::html;
  // Under `kvm` only guests' samples would be shown otherwise.
  const bool of_exit_stacks = of_exits && !is_exits_page && !options.filter.host &&
                              !request.event && !samples_only_guests(recording);
  if (!devices.empty() && !of_exit_stacks)
    throw Error(
        "--devices names the devices in the stacks of exits",
        "Use it for a recording of 'kvm stat record', and a format other than html and perfetto.");
  if (is_timeline && !options.filter.critical_path) return export_timeline(input, output, mode);

  const auto session = input.start(std::move(recording), !is_exits_page, output == "-");
  write_export(output, mode, [&](const Sink& sink) {
    if (is_exits_page) return export_exits_page(sink, *session, options.filter, request.disclosure);
    if (of_exit_stacks) return export_exit_stacks(sink, *session, options, request, devices);
    Profile profile = build_profile(*session, options);
    input.end_progress();
    exporter.write(sink, std::move(profile), *session, options.filter);
  });
  return input.conclude(*session);
}

Command export_command(const KvmContext& context) {
  const auto input = std::make_shared<InputOptions>(context);
  const auto request =
      std::make_shared<ExportRequest>(ExportRequest{.shows_guests = context.guests});
  const auto devices = std::make_shared<std::vector<GivenDevices>>();
  return {
      .usage = "[OPTIONS] -o FILE",
      .description = "Turns a recording into a web page, a flame graph, or another tool's input.",
      .options =
          input->input_options() +
          OptionTable{text_option("o,output", "FILE", "Where to write (default: standard output)",
                                  request->output),
                      choice_option("format", "FORMAT", "{} (default: by the file's extension)",
                                    kExportFormats, request->format),
                      text_option("e,event", "EVENT",
                                  "The event, for svg, folded and firefox (default: the first)",
                                  request->event),
                      flag("periods", "Count periods in folded stacks, not samples",
                           request->counts_periods),
                      input->critical_path_option(), request->disclosure.arguments_option(),
                      request->disclosure.source_option()} +
          request->sort.options("s,sort",
                                "Make frames of these (default: sym, and comm in svg and folded)") +
          (context.under_kvm ? OptionTable{devices_option(*devices)} : OptionTable()) +
          input->analysis_options(),
      .run = [=](const Invocation&) { return run_export(*input, *request, *devices); }};
}

}  // namespace reperf
