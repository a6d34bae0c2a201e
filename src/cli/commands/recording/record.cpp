#include "cli/commands/recording/record.h"

#include <numeric>
#include "base/formatted.h"
#include "base/text.h"
#include "capture/recording/recorder.h"
#include "capture/recording/stack_scrubber.h"
#include "cli/commands/views/export.h"
#include "cli/shared/console.h"
#include "cli/shared/output_guard.h"
#include "cli/shared/sampling_options.h"
#include "cli/shared/target_options.h"
#include "symbols/finding/build_id_cache.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyRecordOptions =
    "n,no-samples r,realtime S,snapshot s,stat affinity aux-sample buildid-mmap clang-opt "
    "clang-path debuginfod dry-run exclude-perf group kcore "
    "mmap-flush no-buffering num-thread-synthesize proc-map-timeout running-time "
    "strict-freq switch-output-event synth tail-synthesize vmlinux";

/// With --per-thread there are many rings, each with one writer, so they are smaller.
constexpr u64 kDefaultThreadRingSize = 128 * kKiB;

struct RecordRequest {
  RecordOptions options;
  WaitOptions waits;
  size_t pages = 0;
  std::optional<std::string> page;
  bool raw_stacks = false;
  bool quiet = false;
};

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

OptionTable record_options(RecordRequest& request) {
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
      ring_size_option(request.pages, &options.sampler.aux_pages),
      valued("flush-interval", "MS",
             "Write at least this often (default: 1000; 0: only when a buffer fills)",
             [&](std::string_view text) {
               options.flush_interval =
                   Milliseconds(parse_whole_number(text, 0, std::numeric_limits<i32>::max()));
             }),
      valued("queue-size", "SIZE", "The most to hold for a slow disk (default: 256M)",
             [&](std::string_view text) { options.queue_capacity = parse_file_size(text); }),
      flag("per-thread", "One buffer for each thread; new threads are not followed",
           options.sampling.per_thread),
      {"threads", Takes::attached_value, "GROUPS",
       "A draining thread per cpu (default), core, package or numa; or N of them",
       [&](std::string_view text) { options.drain_group = parse_drain_groups(text); }},
      flag("overwrite", "Keep only the latest samples; write them on SIGUSR2 and at the end",
           options.sampling.overwrite),
      {"switch-output", Takes::attached_value, "WHEN",
       "Start a new file on SIGUSR2 (signal), at a size (100M) or after a time (30s)",
       [&](std::string_view list) { parse_switch_output(list, output); }},
      number_option("switch-max-files", "N", "Keep only the latest N of those files",
                    output.most_files),
      flag("timestamp-filename", "Append the time to the file's name", output.timestamped),
      valued("max-size", "SIZE", "Stop after writing this much",
             [&](std::string_view text) { output.most_bytes = parse_file_size(text); }),
      flag("N,no-buildid-cache", "Do not copy binaries to the build-id cache", options.keep.cache,
           false),
      flag("B,no-buildid", "Do not store build ids either", options.keep.build_ids, false),
      flag("no-command-lines", "Do not store the arguments of processes",
           options.keep.command_lines, false),
      text_option("html", "FILE", "Afterwards, also export a web page; this implies -g",
                  request.page),
      flag("q,quiet", "Print nothing but errors", request.quiet),
      {"aio", Takes::attached_value, "N", "Write in the background, which reperf always does",
       [](std::string_view) {}},
      without_effect("timestamp-boundary",
                     "Store the first and last sample's time, which reperf always does"),
      without_effect("buildid-all",
                     "Store build ids of all mapped files, which reperf always does"),
      flag("no-bpf-event", "Do not look for BPF programs that are loaded already",
           options.sampler.finds_bpf_programs, false),
  };
}

void check_combination(const RecordOptions& options) {
  if (options.output.most_files > 0 && !options.output.switches())
    throw Error("--switch-max-files limits the files of --switch-output", "Add that option.");
  if (options.drain_group && (options.sampling.per_thread || options.sampling.overwrite))
    throw Error("--threads goes with neither --per-thread nor --overwrite",
                "Leave one of them out.");
  if (!options.sampling.kernel_chains && !options.sampling.user_chains)
    throw Error("--kernel-callchains and --user-callchains exclude each other",
                "Leave out both to see both.");
}

void check_page(const std::string& path, const OutputOptions& output) {
  if (output.switches() || OutputFile(output.path).is_stream())
    throw Error("--html needs the recording in one file",
                "Leave out --switch-output, and name a file with -o.");
  const std::string recording = find_destination(output.path).path;
  guard_output(path, {recording, recording + ".old"});
  // Fail now, and not after a long run, if the page cannot be written.
  if (path != "-") const ReplacingFile trial(path, kPrivateMode);
}

/// Finished files are renamed, which must happen to them and not to a link that leads there.
void settle_renamed_path(std::string& path) {
  const Destination destination = path != "-" ? find_destination(path) : Destination{};
  if (path == "-" || destination.kind != Destination::Kind::file)
    throw Error("only files can be switched or renamed", "Name a file with -o.");
  path = destination.path;
}

void size_rings(RecordRequest& request) {
  auto& sampler = request.options.sampler;
  if (request.options.sampling.per_thread)
    sampler.pages = std::max<size_t>(1, kDefaultThreadRingSize / page_size());
  if (request.pages != 0) sampler.pages = request.pages;
  // A smaller ring is worth a word only if the user chose the size.
  if (request.quiet || request.pages == 0) sampler.notify = nullptr;
  if (request.quiet) sampler.opening.warn = nullptr;
}

void print_summary(const RecordSummary& summary) {
  const OutputTotals& written = summary.written;
  const auto megabytes = [](u64 bytes) { return static_cast<double>(bytes) / kMiB; };
  const double original = megabytes(written.bytes + written.bytes_saved);
  print_status(formatted(
      "[ reperf record: Woken up {} times to write data ]\n[ reperf record: Captured and wrote "
      "{:.3f} MB {} ({} samples){} ]\n",
      summary.wakeups, megabytes(written.bytes), printable(written.path),
      std::accumulate(written.samples.begin(), written.samples.end(), u64{0}),
      written.bytes_saved > 0 ? formatted(", compressed (original {:.3f} MB, ratio is {:.3f})",
                                          original, original / megabytes(written.bytes))
                              : ""));
  if (summary.reached_size_limit) print_note("Stopped at the size that --max-size allows.");
  if (written.lost > summary.dropped_by_writer) {
    print_note(formatted("The buffers overflowed, and lost {}. Try -m {}K, or sample less often.",
                         counted(written.lost - summary.dropped_by_writer, "record"),
                         4 * summary.ring_size / kKiB));
  }
  if (summary.dropped_by_writer > 0) {
    print_note(
        formatted("Writing fell behind, and lost {}. Try a faster disk, another level of -z, or a "
                  "larger --queue-size.",
                  counted(summary.dropped_by_writer, "record")));
  }
  if (written.throttles > 0) {
    print_note(formatted(
        "The kernel paused sampling {} for coming too often. Use a lower -F or a higher -c.",
        counted(written.throttles, "time")));
  }
  if (!summary.cache_trouble.empty())
    print_note(formatted("Some names may be missing later: {}.", summary.cache_trouble));
}

void advise_on_few_samples(const OutputTotals& written, const Target& target) {
  constexpr u64 kFewSamples = 100;
  if (std::accumulate(written.samples.begin(), written.samples.end(), u64{0}) >= kFewSamples)
    return;
  if (const std::string advice = advice_on_descendants(target); !advice.empty()) print_note(advice);
}

void mention_waiting(const RecordSummary& summary, const RecordOptions& options) {
  const std::optional<CommandExit>& command = summary.outcome.command;
  const EventAttr& first = options.events.front().attr;
  const bool profiles_time = first.is_clock() || first.is_cycles();
  if (!command || !options.target.is_command() || options.sampler.waits || !profiles_time) return;
  constexpr double kShortestRun = 0.2;
  const double elapsed = std::chrono::duration<double>(summary.elapsed).count();
  const double running =
      static_cast<double>(command->user_nanos + command->system_nanos) / kNanosPerSecond;
  if (elapsed < kShortestRun || running > elapsed / 3) return;
  print_note(
      formatted("The command was mostly waiting: it ran for {:.3f} s of {:.3f} s, and the samples "
                "show only that. To see the waits too, record with --wall.",
                running, elapsed));
}

void mention_large_cache() {
  const std::string note = BuildIdCache(SymbolDirectories::standard()).weekly_size_note();
  if (!note.empty()) print_note(note);
}

void settle_output(RecordRequest& request, const RecordPreset& preset) {
  OutputOptions& output = request.options.output;
  CallGraph& call_graph = request.options.sampling.call_graph;
  if (output.switches() || output.timestamped) settle_renamed_path(output.path);
  if (request.page) check_page(*request.page, output);
  if (request.page && call_graph == CallGraph::none && !preset.events)
    call_graph = CallGraph::automatic;
  if (output.compression_level > 0 && !request.raw_stacks)
    output.make_rewriter = make_stack_scrubber;
}

void check_guest_options(const KvmContext& context, const RecordRequest& request) {
  if (!request.page) refuse_unrecorded_guest_files(context.guest_files);
  if (context.guests && request.options.sampling.call_graph != CallGraph::none && !request.quiet)
    print_note("Samples in guests get no call chains: the kernel walks only the host's stacks.");
}

void review_recording(const RecordSummary& summary, const RecordOptions& options,
                      const std::vector<std::string>& runtime_advice, const RecordPreset& preset) {
  print_summary(summary);
  advise_on_few_samples(summary.written, options.target);
  for (const std::string& step : runtime_advice) print_note(step);
  mention_waiting(summary, options);
  if (options.keep.cache) mention_large_cache();
  if (preset.review) preset.review(summary.samples_by_event);
}

int run_record(const KvmContext& context, const RecordPreset& preset, TargetOptions& targets,
               RecordRequest& request, const Invocation& call) {
  RecordOptions& options = request.options;
  const SamplingOptions& sampling = options.sampling;
  check_combination(options);
  check_guest_options(context, request);
  settle_output(request, preset);
  const bool for_kvm = preset.events || context.guests;
  Target target = targets.target(call.operands, for_kvm, preset.name);
  if (preset.watches_machine && target.is_command()) target.all_cpus = true;
  if (preset.events) targets.add_events(preset.events(targets.sources().tracefs));
  if (preset.sampled_events) {
    const std::string list = preset.sampled_events(targets.sources().pmus, targets.names_events());
    if (!list.empty()) targets.add_events(list);
  }
  if (!targets.names_events() && !request.waits.wall)
    targets.add_default_sampling_event(context.guests);

  const size_t aux_pages = options.sampler.aux_pages;
  static_cast<CaptureOptions&>(options) =
      targets.capture(std::move(target), provenance(call.command_line), sampling);
  options.sampler.aux_pages = aux_pages;
  if (preset.adjust) preset.adjust(options);
  plan_waits(options, request.waits, targets.sources());
  // Without stacks, the tracepoints of a preset name no user code.
  const bool names_user_code = !preset.events || sampling.call_graph != CallGraph::none;
  if (!names_user_code) options.target.sets_up_runtimes = false;
  size_rings(request);
  if (!request.quiet) {
    options.announce_file = [](std::string_view path) {
      print_status(formatted("[ reperf record: Dump {} ]\n", printable(path)));
    };
  }

  RecordSummary summary;
  {
    RunEnvironment environment(targets.schedule(), [&](std::string_view note) {
      if (!request.quiet) print_status(formatted("{}\n", note));
    });
    if (names_user_code) options.keep.runtimes = &environment.runtimes;
    summary = record(options, targets.sources(), environment);
    if (!request.quiet) review_recording(summary, options, environment.runtimes.advice(), preset);
  }
  if (request.page) {
    InputOptions input(context);
    input.set_path(summary.written.path);
    if (const int status = run_export(
            input,
            {.format = ExportFormat::html, .output = request.page, .shows_guests = context.guests}))
      return status;
    if (!request.quiet)
      print_status(formatted("[ reperf record: Wrote {} ]\n", printable(*request.page)));
  }
  return conclude_run(summary.outcome, options.target);
}

}  // namespace

Command preset_record_command(const KvmContext& context, const RecordPreset& preset) {
  const auto targets = std::make_shared<TargetOptions>(context);
  const auto request = std::make_shared<RecordRequest>();
  RecordOptions& options = request->options;
  options.output.path = context.output;
  options.guests = context.guest_files;
  options.sampling = {
      .host = context.host, .guests = context.guests, .tracking = Tracking::prompt_mappings};
  return {.usage = "[OPTIONS] [--] [COMMAND...]",
          .description =
              !preset.description.empty()
                  ? preset.description
                  : "Samples a command, running threads or whole CPUs into a perf.data file.\n"
                    "With another target, the command only times the run.",
          .options = preset.options + targets->event_options() + rate_options(options.sampling) +
                     (preset.events ? OptionTable()
                                    : OptionTable{wall_option(request->waits)} +
                                          off_cpu_options(request->waits)) +
                     targets->target_options() + targets->runtime_options() +
                     targets->guest_memory_options() + record_options(*request) +
                     sample_field_options(options.sampling),
          .refused = kPerfOnlyRecordOptions,
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) {
            return run_record(context, preset, *targets, *request, call);
          }};
}

Command record_command(const KvmContext& context) { return preset_record_command(context, {}); }

}  // namespace reperf
