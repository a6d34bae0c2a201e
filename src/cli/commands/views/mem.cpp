#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "cli/commands/commands.h"
#include "cli/commands/recording/memory_record.h"
#include "cli/commands/report/report.h"
#include "cli/shared/input/unused_options.h"
#include "cli/syntax/early_options.h"
#include "output/script/access_dump.h"

namespace reperf {
namespace {

void parse_access_types(std::string_view list, AccessChoice& choice) {
  constexpr auto kTypes = std::to_array<std::string_view>({"load", "store"});
  choice.loads = choice.stores = false;
  for (const std::string_view word : split(list, ",")) {
    if (std::ranges::find(kTypes, word) == kTypes.end())
      throw unknown_word("type of access", word, kTypes);
    (word == kTypes[0] ? choice.loads : choice.stores) = true;
  }
  if (!choice.loads && !choice.stores)
    throw Error("no type of access is named", "Write load, store or load,store.");
}

/// What `mem record` and `mem report` both take. `verb` starts the help of the fields.
OptionTable access_options(AccessRequest& request, std::string_view type_help,
                           std::string_view verb) {
  const auto field = [&](std::string_view names, std::string_view what, u64 bit) {
    return Option{names, Takes::nothing, "", formatted("{} {}", verb, what),
                  [&request, bit](std::string_view) { request.fields |= bit; }};
  };
  return {valued("t,type", "TYPES", type_help,
                 [&](std::string_view list) { parse_access_types(list, request.choice); }),
          field("p,phys-data", "physical addresses", PERF_SAMPLE_PHYS_ADDR),
          field("data-page-size", "the sizes of the data's pages", PERF_SAMPLE_DATA_PAGE_SIZE)};
}

Command mem_record_command() {
  const auto request = std::make_shared<AccessRequest>();
  Command command = access_record_command(
      {.name = "mem record",
       .description =
           "Samples loads and stores, with their addresses, their latencies and where the data "
           "was.\nIt needs Intel's PEBS or AMD's IBS, unless -e names page-faults.",
       .request = request,
       .options = access_options(*request, "load, store or both (default)", "Record")});
  command.run = [request, record = command.run](const Invocation& call) {
    if ((request->fields & PERF_SAMPLE_PHYS_ADDR) != 0 && !call.operands.empty() &&
        call.operands[0].find_first_not_of("0123456789,") == std::string::npos)
      throw Error("here -p records physical addresses, and takes no process id",
                  "Name the process with --pid.");
    return record(call);
  };
  return command;
}

int dump_accesses(InputOptions& input, const ReportRequest& request) {
  if (request.json || request.sort.given() || request.wants_browser || input.shows_header())
    throw Error("-D lists the samples as they are",
                "Leave out --json, --sort, --tui and --header.");
  Recording recording = input.open();
  request.modes.check_accesses(recording);
  SampleFilter filter = input.filter(recording);
  filter.only_named = request.only_named;
  const u64 fields = request.modes.further_fields;
  const auto session = input.start(std::move(recording), true, true);
  write_access_dump(print, *session, filter,
                    {request.style.separator.value_or(" "), (fields & PERF_SAMPLE_PHYS_ADDR) != 0,
                     (fields & PERF_SAMPLE_DATA_PAGE_SIZE) != 0});
  find_recorded_vms(filter.vms, *session);
  return input.conclude(*session);
}

Command mem_report_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<ReportRequest>();
  const auto accesses = std::make_shared<AccessRequest>();
  const auto dumps = std::make_shared<bool>(false);
  request->modes.memory = request->style.show_samples = true;
  Command command = report_command(input, request);
  command.options = without_letters(std::move(command.options), "pxT");
  option_named(command.options, "field-separator").names = "x,field-separator";
  command.description = "Shows the sampled memory accesses, by the cycles that they took.";
  command.options =
      access_options(*accesses, "store leaves out the columns that only loads have", "Show") +
      OptionTable{flag("D,dump-raw-samples", "List each sample's raw values", *dumps)} +
      without(std::move(command.options),
              "dump-raw-trace mem-mode branch-stack branch-history total-cycles latency stats "
              "tasks critical-path");
  command.refused = "T,type-profile";
  command.run = [=, report = command.run](const Invocation& call) {
    request->modes.only_stores = !accesses->choice.loads;
    request->modes.further_fields = accesses->fields;
    if (!*dumps) return report(call);
    note_unused(call.typed_options(),
                "call-graph inverted children show-total-period show-cpu-utilization percent-limit "
                "percentage group hierarchy column-widths group-sort-idx samples parent "
                "exclude-other parallelism symbol-filter stdio-color threads",
                "a list of samples");
    return dump_accesses(*input, *request);
  };
  return command;
}

}  // namespace

Command mem_command() {
  const EarlyOptions early("mem");
  return {
      .usage = "[OPTIONS] {record|report} ...",
      .description =
          "Shows which loads and stores are slow, what they touch and where the data was found.\n"
          "These options may also follow the command, which has more.",
      .options = {early.option("t,type", "TYPES", "load, store or both (default)"),
                  early.option("p,phys-data", "", "Record or show physical addresses"),
                  early.option("data-page-size", "",
                               "Record or show the sizes of the data's pages"),
                  early.option("C,cpu", "CPUS", "Only these CPUs, as in 0,2-5"),
                  early.option("i,input", "FILE", "The recording to report on"),
                  early.option("f,force", "", "Read it even if it belongs to another user"),
                  early.option("v,verbose", "",
                               "Explain fallbacks, or say where symbols came from"),
                  early.option("D,dump-raw-samples", "", "List each sample's raw values"),
                  early.option("U,hide-unresolved", "", "Report only on code that has a name"),
                  early.option("x,field-separator", "TEXT", "Separate columns by TEXT")},
      .subcommands = {early.subcommand("record", "Sample loads and stores", mem_record_command),
                      early.subcommand("report", "Show the sampled accesses", mem_report_command)}};
}

}  // namespace reperf
