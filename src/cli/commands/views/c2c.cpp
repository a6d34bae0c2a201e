#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/recording/memory_record.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/views/call_graph_option.h"
#include "cli/syntax/choices.h"
#include "kernel/machine/permissions.h"
#include "output/sharing/sharing_text.h"

namespace reperf {
namespace {

constexpr auto kContentions = word_table<Contention>("display", {{"tot", Contention::all_hitms},
                                                                 {"lcl", Contention::local_hitms},
                                                                 {"rmt", Contention::remote_hitms},
                                                                 {"peer", Contention::peers}});

struct SharingRequest {
  SharingOptions options;
  SharingStyle style;
  /// By default, what the recorded architecture reports.
  std::optional<Contention> contention;
  bool json = false;
};

std::vector<RowField> parse_row_fields(std::string_view list) {
  std::vector<RowField> fields;
  for (const std::string_view word : split(list, ", ")) fields.push_back(kRowFields.parse(word));
  return fields;
}

void set_caller_style(std::string_view list, SharingRequest& request) {
  request.options.call_chains = true;
  for (const std::string_view word : split(list, ",")) {
    if (word == "none") {
      request.options.call_chains = false;
    } else if (const auto shape = kGraphShapes.find(word)) {
      request.style.graph.shape = *shape;
    } else if (const auto order = kChainOrders.find(word)) {
      request.options.order = *order;
    } else if (parse_real(word)) {
      request.options.min_branch_percent = parse_percent(word);
    } else if (!is_one_of(word, "function percent")) {
      throw Error(
          formatted("c2c has no call-graph setting '{}'", printable(word)),
          "Write none, graph, fractal, flat or folded; caller or callee; and a least percentage.");
    }
  }
}

OptionTable sharing_options(SharingRequest& request) {
  SharingOptions& options = request.options;
  SharingStyle& style = request.style;
  return {
      valued("c,coalesce", "FIELDS", "A row for each pid, tid, iaddr (default) or dso at an offset",
             [&](std::string_view list) { options.fields = parse_row_fields(list); }),
      choice_option("d,display", "LOADS", "Rank by {} (default: tot; on arm64, peer)", kContentions,
                    request.contention),
      {"g,call-graph", Takes::value_if_any, "HOW",
       "none, graph (default), fractal, flat or folded; callee (default) or caller; a least "
       "percentage",
       [&](std::string_view list) { set_caller_style(list, request); }},
      {"N,node-info", Takes::nothing, "", "Show each node's share; twice for its CPUs",
       [&](std::string_view) {
         style.nodes = style.nodes == NodeDetail::numbers ? NodeDetail::shares : NodeDetail::cpus;
       }},
      flag("double-cl", "Take pairs of lines as one, as the prefetcher does", options.is_doubled),
      flag("show-all", "Also lines with few contended loads, or only stores", options.all_lines),
      flag("full-symbols", "Do not cut long names", style.full_symbols),
      flag("no-source", "Leave out the source lines", options.source_lines, false),
      flag("stats", "Only the totals", style.only_totals),
      flag("json", "Print JSON", request.json),
      without_effect("stdio", "Print text, which reperf always does"),
  };
}

/// Of the recorded machine, which need not be this one.
u64 cache_line_size(std::string_view architecture) {
  return architecture.starts_with("s390") ? 256 : architecture.starts_with("ppc") ? 128 : 64;
}

int run_c2c_report(InputOptions& input, const SharingRequest& request) {
  Recording recording = input.open();
  const std::string& architecture = recording.features.arch;
  SharingOptions options = request.options;
  options.filter = input.filter(recording);
  options.filter.check_against(recording);
  options.chains = input.chains();
  options.contention = request.contention.value_or(
      is_one_of(architecture, "aarch64 arm64") ? Contention::peers : Contention::all_hitms);
  options.line_size = cache_line_size(architecture) * (options.is_doubled ? 2 : 1);
  SharingStyle style = request.style;
  settle_threshold(style.graph, options.min_branch_percent);
  options.call_chains = options.call_chains && !request.json && !request.style.only_totals;
  const auto session = input.start(std::move(recording), true, false);
  const SharingReport report = find_shared_lines(*session, options);
  input.end_progress();
  (request.json ? write_sharing_json : write_sharing_text)(print, report, options, style);
  return input.conclude(*session);
}

Command c2c_report_command(const std::shared_ptr<InputOptions>& input) {
  const auto request = std::make_shared<SharingRequest>();
  return {.description =
              "Shows the cache lines that cores take from each other, the variables and functions\n"
              "on each, and whether the sharing is false or true.",
          .options = input->input_options() + sharing_options(*request) +
                     without_letters(input->analysis_options(), "cd"),
          .refused = "M,disassembler-style objdump",
          .run = [=](const Invocation&) { return run_c2c_report(*input, *request); }};
}

void warn_of_ibs_without_snoops() {
  const PmuCatalog pmus;
  for (const Pmu* pmu : pmus.matching("ibs_op")) {
    if (pmu->capability("zen4_ibs_extensions") == 0)
      print_note(
          "Before Zen 4, AMD's samples do not say which cache had a line. Expect no sharing.");
  }
}

Command c2c_record_command() {
  const auto request = std::make_shared<AccessRequest>(AccessRequest{.fields = PERF_SAMPLE_CPU});
  Command command =
      access_record_command({.name = "c2c record",
                             .description = "Samples loads and stores for 'reperf c2c report'.",
                             .request = request,
                             .latency_option = "l,ldlat",
                             .user_option = "u,all-user",
                             .kernel_option = "k,all-kernel"});
  command.run = [request, record = command.run](const Invocation& call) {
    // Only the nodes of memory need these, which is no reason to refuse an ordinary user.
    if (Permissions::current().allows(kLevelForKernel)) request->fields |= PERF_SAMPLE_PHYS_ADDR;
    warn_of_ibs_without_snoops();
    return record(call);
  };
  return command;
}

}  // namespace

Command c2c_command() {
  const auto input = std::make_shared<InputOptions>();
  return {.usage = "[-v] record|report [OPTIONS]",
          .description = "Finds cache lines that cores contend for, as in false sharing.",
          .options = {input->verbose_option()},
          .subcommands = {{"record", "Sample loads and stores", c2c_record_command, true},
                          {"report", "Show the contended lines",
                           [=] { return c2c_report_command(input); }, true, true}}};
}

}  // namespace reperf
