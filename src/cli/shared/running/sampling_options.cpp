#include "cli/shared/running/sampling_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "format/records/clocks.h"
#include "format/records/samples/register_names.h"
#include "kernel/events/event_settings.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

void parse_recorded_call_graph(std::string_view text, SamplingOptions& sampling) {
  const std::string_view name = take_until(text, ',');
  const auto mode = parse_call_graph_mode(name);
  if (!mode || (!text.empty() && (mode == CallGraph::none || mode == CallGraph::branch_records)))
    throw Error(formatted("there is no call graph '{}{}{}'", printable(name),
                          text.empty() ? "" : ",", printable(text)),
                "Write auto[,BYTES], fp[,FRAMES], dwarf[,BYTES] or lbr.");
  sampling.call_graph = *mode;
  if (text.empty()) return;
  if (mode != CallGraph::frame_pointers) {
    sampling.stack_size = static_cast<u32>(parse_whole_number(text, 1, kLargestStackCopy));
  } else {
    sampling.max_stack =
        static_cast<u16>(parse_whole_number(text, 1, std::numeric_limits<u16>::max()));
  }
}

u64 parse_registers(std::string_view list) {
  const u64 all = all_registers();
  std::vector<std::string> names = register_names(system_names().machine);
  std::vector<std::string> valid;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if (((all >> bit) & 1) != 0) valid.push_back(names[bit]);
  }
  if (list == "?") throw Error(formatted("available registers: {}", join(valid, " ")));
  u64 mask = 0;
  for (const std::string_view word : split(list, ",")) {
    const auto bit = std::find_if(names.begin(), names.end(),
                                  [&](const std::string& name) {
                                    return lower_case(name) == lower_case(word);
                                  }) -
                     names.begin();
    if (bit == std::ssize(names) || ((all >> bit) & 1) == 0)
      throw Error(formatted("there is no register '{}'", printable(word)),
                  formatted("The registers are {}.", join(valid, ", ")));
    mask |= u64{1} << bit;
  }
  return mask != 0 ? mask : all;
}

u64 parse_branch_filter(std::string_view list) {
  // In the order of their PERF_SAMPLE_BRANCH_* bits.
  constexpr auto kNames = std::to_array<std::string_view>(
      {"u", "k", "hv", "any", "any_call", "any_ret", "ind_call", "abort_tx", "in_tx", "no_tx",
       "cond", "stack", "ind_jmp", "call", "no_flags", "no_cycles", "save_type", "hw_index",
       "priv"});
  u64 filter = 0;
  for (const std::string_view word : split(list, ",")) {
    const auto* const known = std::ranges::find(kNames, lower_case(word));
    if (known == kNames.end()) throw unknown_word("kind of branch", word, kNames);
    filter |= u64{1} << (known - kNames.begin());
  }
  return (filter & ~u64{PERF_SAMPLE_BRANCH_PLM_ALL}) != 0 ? filter
                                                          : filter | PERF_SAMPLE_BRANCH_ANY;
}

}  // namespace

OptionTable rate_options(SamplingOptions& sampling) {
  const auto check_rate = [&] {
    if (sampling.frequency && sampling.period)
      throw Error("-F and -c both set the sampling rate", "Use one of them.");
  };
  return {
      valued("F,freq", "HZ", "Samples a second, or max (default: 4000)",
             [&sampling, check_rate](std::string_view text) {
               sampling.frequency =
                   text == "max" ? kHighestFrequency
                                 : parse_whole_number(text, 1, std::numeric_limits<i32>::max());
               check_rate();
             }),
      valued("c,count", "N", "One sample every N events",
             [&sampling, check_rate](std::string_view text) {
               sampling.period = parse_whole_number(text, 1, std::numeric_limits<i64>::max());
               check_rate();
             }),
      {"g", Takes::nothing, "", "Take call chains; the program needs no frame pointers",
       [&](std::string_view) {
         if (sampling.call_graph == CallGraph::none) sampling.call_graph = CallGraph::automatic;
       }},
      valued("call-graph", "HOW",
             "auto[,BYTES] (as -g), fp[,FRAMES], dwarf[,BYTES] (default: 8192) or lbr",
             [&](std::string_view text) { parse_recorded_call_graph(text, sampling); }),
  };
}

Option maps_timeout_option(std::optional<Milliseconds>& timeout) {
  return number_option("proc-map-timeout", "MS",
                       "The longest to read a running process's mappings (default: no limit)",
                       timeout, 0, std::numeric_limits<u32>::max());
}

OptionTable collection_options(SamplingOptions& sampling) {
  constexpr u64 kHighestPriority = 99;
  constexpr u64 kMostThreads = 1024;
  Synthesis& synthesis = sampling.synthesis;
  return {
      flag("overwrite", "Keep only the latest samples in the buffers, and read those when needed",
           sampling.overwrite),
      number_option("r,realtime", "PRIORITY", "Collect under SCHED_FIFO, at 1 to 99",
                    sampling.realtime_priority, 0, kHighestPriority),
      {"all-cgroups", Takes::nothing, "", "Record each sample's cgroup",
       [&](std::string_view) { sampling.extra_fields |= PERF_SAMPLE_CGROUP; }},
      flag("namespaces", "Record each task's namespaces", sampling.namespaces),
      flag("no-bpf-event", "Do not look for BPF programs that are loaded already",
           synthesis.bpf_programs, false),
      number_option("num-thread-synthesize", "N",
                    "Threads for describing the running tasks (default: as --jobs)", synthesis.jobs,
                    1, kMostThreads),
      maps_timeout_option(synthesis.maps_timeout),
  };
}

u64 weight_field() {
  return running_kernel_version() < KernelVersion{5, 12} ? PERF_SAMPLE_WEIGHT
                                                         : PERF_SAMPLE_WEIGHT_STRUCT;
}

Option wall_option(WaitOptions& waits) {
  return flag("wall", "Weigh stacks by elapsed time, whether threads run or wait", waits.wall);
}

OptionTable off_cpu_options(WaitOptions& waits) {
  return {flag("off-cpu", "Add perf's event offcpu-time: the stacks at which threads sleep",
               waits.off_cpu),
          valued("off-cpu-thresh", "MS",
                 "The same, with a sample of its own for each wait this long (default: 500)",
                 [&](std::string_view text) {
                   waits.off_cpu = true;
                   waits.off_cpu_threshold_nanos =
                       kNanosPerMilli *
                       parse_whole_number(text, 0, std::numeric_limits<u32>::max());
                 })};
}

OptionTable branch_options(SamplingOptions& sampling) {
  return {
      {"b,branch-any", Takes::nothing, "", "Record the last branches",
       [&](std::string_view) { sampling.branch_filter = PERF_SAMPLE_BRANCH_ANY; }},
      valued("j,branch-filter", "KINDS",
             "Record the last branches of these kinds, as in any_call,u",
             [&](std::string_view list) { sampling.branch_filter = parse_branch_filter(list); }),
  };
}

OptionTable sample_field_options(SamplingOptions& sampling) {
  const auto field = [&](std::string_view names, std::string_view help, u64 bits) {
    return Option{names, Takes::nothing, "", std::string(help),
                  [&sampling, bits](std::string_view) { sampling.extra_fields |= bits; }};
  };
  const auto registers = [](std::string_view names, std::string_view help, u64& mask) {
    return Option{names, Takes::attached_value, "NAMES", std::string(help),
                  [&mask](std::string_view list) { mask = parse_registers(list); }};
  };
  const OptionTable fields{
      valued("k,clockid", "CLOCK", "Take times from this clock (default: mono)",
             [&](std::string_view name) { sampling.clock = parse_clock(name); }),
      field("sample-cpu", "Record each sample's CPU", PERF_SAMPLE_CPU),
      field("sample-identifier", "Record each sample's event id", PERF_SAMPLE_IDENTIFIER),
      field("T,timestamp", "Record times, even of events with time=0", PERF_SAMPLE_TIME),
      field("P,period", "Record each sample's period", PERF_SAMPLE_PERIOD),
      field("R,raw-samples", "Record raw data, time and CPU",
            PERF_SAMPLE_RAW | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU),
      field("d,data", "Record data addresses, and data mappings",
            PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC),
      field("sample-mem-info", "Record where in memory each access was served",
            PERF_SAMPLE_DATA_SRC),
      flag("data-mmap", "Record mappings of data too (--no-data-mmap: not even with -d)",
           sampling.data_mappings),
      field("phys-data", "Record physical data addresses", PERF_SAMPLE_PHYS_ADDR),
      field("data-page-size", "Record the size of the data address's page",
            PERF_SAMPLE_DATA_PAGE_SIZE),
      field("code-page-size", "Record the size of the instruction's page",
            PERF_SAMPLE_CODE_PAGE_SIZE),
      {"W,weight", Takes::nothing, "", "Record each sample's cost, where the hardware gives one",
       [&](std::string_view) { sampling.extra_fields |= weight_field(); }},
      field("transaction", "Record why hardware transactions aborted", PERF_SAMPLE_TRANSACTION),
      registers("user-regs", "Record user registers: these, or all", sampling.user_registers),
      registers("I,intr-regs", "Record the interrupted registers: these, or all",
                sampling.interrupt_registers),
      flag("kernel-callchains", "Leave user frames out of call chains", sampling.user_chains,
           false),
      flag("user-callchains", "Leave kernel frames out of call chains", sampling.kernel_chains,
           false),
      flag("switch-events", "Record context switches", sampling.context_switches),
      flag("latency", "The same, for 'report --latency'", sampling.context_switches),
      flag("s,stat", "Record each thread's counts, for 'report -T'", sampling.thread_counts),
      flag("n,no-samples", "Take no samples; record only tasks, mappings and counts",
           sampling.takes_samples, false),
      flag("running-time", "With :S, record how long each event was enabled and running",
           sampling.running_times),
  };
  return fields + branch_options(sampling);
}

}  // namespace reperf
