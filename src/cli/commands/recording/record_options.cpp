#include "cli/commands/recording/record_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "capture/draining/own_samples.h"
#include "kernel/events/event_parser.h"

namespace reperf {
namespace {

u64 parse_file_size(std::string_view text) {
  if (const u64 size = parse_size(text).value_or(0); size > 0) return size;
  throw Error(formatted("'{}' is not a size", printable(text)), "Write it as in 500K, 100M or 2G.");
}

void parse_switch_output(std::string_view list, OutputOptions& output) {
  constexpr std::string_view kTimeUnits = "smhd";
  constexpr auto kSeconds = std::to_array({1, 60, 3600, 86400});
  for (const std::string_view word : split(list.empty() ? "signal" : list, ",")) {
    const auto count = parse_integer<u32>(word.substr(0, word.size() - 1)).value_or(0);
    if (word == "signal") {
      output.switch_on_signal = true;
    } else if (const size_t unit = kTimeUnits.find(word.back());
               count > 0 && unit != std::string_view::npos) {
      output.switch_time =
          std::chrono::seconds(std::min(i64{count} * kSeconds[unit], i64{1} << 30));
    } else if (count > 0 && std::string_view("BKMG").find(word.back()) != std::string_view::npos) {
      output.switch_size = parse_file_size(word);
    } else {
      throw Error(formatted("'{}' is no signal, size or time", printable(word)),
                  "Write signal, a size in B, K, M or G, or a time in s, m, h or d.");
    }
  }
}

std::function<i64(Cpu)> parse_drain_groups(std::string_view text) {
  const auto place = [](Cpu cpu) { return Topology().place_of(cpu); };
  if (text.empty() || text == "cpu") return [](Cpu cpu) { return raw(cpu); };
  if (text == "core")
    return [=](Cpu cpu) { return i64{place(cpu).socket} << 32 | place(cpu).core; };
  if (text == "package") return [=](Cpu cpu) { return place(cpu).socket; };
  if (text == "numa") return [=](Cpu cpu) { return place(cpu).node; };
  if (const i64 count = parse_integer<u16>(text).value_or(0); count > 0)
    return [count, cpus = raw(Topology().present().back()) + 1](Cpu cpu) {
      return raw(cpu) * count / cpus;
    };
  throw Error(formatted("'{}' is no way to group CPUs", printable(text)),
              "Write cpu, core, package, numa or a number of threads.");
}

void parse_synthesis(std::string_view list, Synthesis& synthesis) {
  constexpr auto kWords = std::to_array<std::string_view>({"no", "all", "task", "mmap", "cgroup"});
  synthesis.tasks = synthesis.mappings = synthesis.cgroups = false;
  if (list.empty()) throw unknown_word("kind of record", list, kWords);
  for (const std::string_view given : split(list, ",")) {
    const std::string word = lower_case(given);
    if (std::ranges::find(kWords, word) == kWords.end() && word != "none")
      throw unknown_word("kind of record", given, kWords);
    synthesis.tasks = synthesis.tasks || is_one_of(word, "all task mmap");
    synthesis.mappings = synthesis.mappings || is_one_of(word, "all mmap");
    synthesis.cgroups = synthesis.cgroups || is_one_of(word, "all cgroup");
  }
}

OptionTable buffer_options(RecordRequest& request) {
  static constexpr auto kAffinities =
      word_table<std::string_view>("affinity", {{"cpu", "cpu"}, {"node", "numa"}});
  RecordOptions& options = request.options;
  return {
      ring_size_option(request.pages, &options.sampler.aux_pages),
      number_option("flush-interval", "MS",
                    "Write at least this often (default: 1000; 0: only when a buffer fills)",
                    options.flush_interval),
      valued("queue-size", "SIZE", "The most to hold for a slow disk (default: 256M)",
             [&](std::string_view text) { options.queue_capacity = parse_file_size(text); }),
      flag("per-thread", "One buffer for each thread; new threads are not followed",
           options.sampling.per_thread),
      {"threads", Takes::attached_value, "GROUPS",
       "A draining thread per cpu (default), core, package or numa; or N of them",
       [&](std::string_view text) { options.drain_group = parse_drain_groups(text); }},
      valued("affinity", "WHERE", "Drain each buffer on a thread that keeps to its cpu or node",
             [&](std::string_view word) {
               options.drain_group = parse_drain_groups(kAffinities.parse(lower_case(word)));
               options.drains_near_rings = true;
             }),
      flag("no-buffering", "Write each sample at once, which slows the target",
           options.sampler.unbuffered),
      valued("mmap-flush", "SIZE", "Put off --flush-interval's writes until there is this much",
             [&](std::string_view text) { options.least_flush = parse_file_size(text); }),
      {"aio", Takes::attached_value, "N", "Write in the background, which reperf always does",
       [](std::string_view text) {
         if (!text.empty()) parse_whole_number(text, 0, std::numeric_limits<i32>::max());
       }},
  };
}

OptionTable naming_options(RecordRequest& request) {
  RecordOptions& options = request.options;
  return {
      flag("N,no-buildid-cache", "Do not copy binaries to the build-id cache", options.keep.cache,
           false),
      flag("B,no-buildid", "Do not store build ids either", options.keep.build_ids, false),
      flag("no-command-lines", "Do not store the arguments of processes",
           options.keep.command_lines, false),
      without_effect("buildid-all",
                     "Store build ids of all mapped files, which reperf always does"),
      flag("buildid-mmap", "Also put them in the records of mappings (from Linux 5.12)",
           options.sampling.build_ids_in_mappings),
      request.downloads.option("Afterwards, cache the debug files of binaries with samples"),
      text_option("vmlinux", "FILE", "Cache this image of the running kernel", request.vmlinux),
      flag("kcore", "Write a directory that also holds the kernel's code and symbols",
           options.with_kcore),
      valued("synth", "KINDS",
             "Describe only this of what runs already: no, task, mmap, cgroup or all (default)",
             [&](std::string_view list) { parse_synthesis(list, options.sampling.synthesis); }),
      flag("tail-synthesize", "Describe the running tasks again at the end of each file",
           options.describes_tasks_at_end),
  };
}

OptionTable output_options(RecordRequest& request, const TargetOptions& targets) {
  RecordOptions& options = request.options;
  OutputOptions& output = options.output;
  return {
      text_option("o,output", "FILE",
                  "Where to write, or - (default: perf.data); an earlier file becomes FILE.old",
                  output.path),
      {"z,compression-level", Takes::attached_value, "N",
       "Compress with zstd, at level 1 (default) to 22",
       [&](std::string_view text) {
         output.compression_level =
             text.empty() ? 1
                          : static_cast<u32>(parse_whole_number(text, 0, Compressor::kMaxLevel));
       }},
      flag("raw-stacks", "With -z, keep all of each stack copy, not just what unwinding needs",
           request.raw_stacks),
      {"switch-output", Takes::attached_value, "WHEN",
       "Start a new file on SIGUSR2 (signal), at a size (100M) or after a time (30s)",
       [&](std::string_view list) { parse_switch_output(list, output); }},
      valued("switch-output-event", "EVENTS", "The same on SIGUSR2, and whenever these events fire",
             [&](std::string_view list) {
               for (EventSpec& event : parse_events(list, targets.sources()))
                 options.switch_events.push_back(std::move(event));
               output.switch_on_signal = true;
             }),
      number_option("switch-max-files", "N", "Keep only the latest N of those files",
                    output.most_files),
      flag("timestamp-filename", "Append the time to the file's name", output.timestamped),
      valued("max-size", "SIZE", "Stop after writing this much",
             [&](std::string_view text) { output.most_bytes = parse_file_size(text); }),
      text_option("html", "FILE", "Afterwards, also export a web page; this implies -g",
                  request.page),
      flag("q,quiet", "Print nothing but errors", request.quiet),
      without_effect("timestamp-boundary",
                     "Store the first and last sample's time, which reperf always does"),
  };
}

}  // namespace

OptionTable record_options(RecordRequest& request, TargetOptions& targets) {
  return OptionTable{
             {"exclude-perf", Takes::nothing, "",
              "Leave reperf's own hits out of the preceding tracepoints",
              [&](std::string_view) { targets.add_filter(own_samples_filter()); }},
             flag("strict-freq", "Fail if the kernel does not allow the frequency",
                  request.options.sampling.strict_frequency),
             flag("dry-run", "Check the options and open the events, but run and write nothing",
                  request.dry_run)} +
         output_options(request, targets) + buffer_options(request) + naming_options(request);
}

std::vector<std::string> notes_on_idle_options(const RecordOptions& options) {
  const SamplingOptions& sampling = options.sampling;
  std::vector<std::string> notes;
  if (!sampling.takes_samples &&
      (sampling.frequency || sampling.period || sampling.call_graph != CallGraph::none))
    notes.emplace_back("-n takes no samples, so -F, -c and -g have no effect.");
  if (options.describes_tasks_at_end && !sampling.synthesis.tasks)
    notes.emplace_back("--tail-synthesize has no effect, since --synth leaves out the tasks.");
  if (options.least_flush > 0 && (sampling.overwrite || options.flush_interval.count() == 0))
    notes.emplace_back("--mmap-flush has no effect, since there are no timed writes to put off.");
  if (sampling.overwrite && options.output.switch_size)
    notes.emplace_back(
        "With --overwrite, samples count towards the size of --switch-output only once SIGUSR2 "
        "has them written.");
  return notes;
}

void check_record_options(const RecordRequest& request) {
  const RecordOptions& options = request.options;
  if (options.with_kcore && (options.output.switches() || options.output.timestamped))
    throw Error("--kcore makes one directory, which is neither switched nor renamed",
                "Keep the kernel's code with 'reperf buildid-cache -k /proc/kcore' instead.");
  if ((request.vmlinux || request.downloads.wanted()) &&
      !(options.keep.cache && options.keep.build_ids))
    throw Error("--vmlinux and --debuginfod add to the build-id cache", "Leave out -N and -B.");
  if (options.sampler.unbuffered && (options.least_flush > 0 || options.sampling.overwrite))
    throw Error("--no-buffering goes with neither --mmap-flush nor --overwrite",
                "Leave one of them out.");
  if (options.output.most_files > 0 && !options.output.switches())
    throw Error("--switch-max-files limits the files of --switch-output", "Add that option.");
  if (options.drain_group && (options.sampling.per_thread || options.sampling.overwrite))
    throw Error("--threads and --affinity go with neither --per-thread nor --overwrite",
                "Leave one of them out.");
  if (!options.sampling.kernel_chains && !options.sampling.user_chains)
    throw Error("--kernel-callchains and --user-callchains exclude each other",
                "Leave out both to see both.");
}

}  // namespace reperf
