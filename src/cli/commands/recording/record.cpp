#include "cli/commands/recording/record.h"

#include "analysis/profile/used_binaries.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/recording/recorder.h"
#include "capture/recording/stack_scrubber.h"
#include "cli/commands/recording/record_notes.h"
#include "cli/commands/recording/record_options.h"
#include "cli/commands/views/export.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/running/run_outcome.h"
#include "cli/shared/running/sampling_options.h"
#include "cli/shared/running/target_options.h"
#include "symbols/finding/caches/build_id_cache.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

constexpr std::string_view kPerfOnlyRecordOptions =
    "S,snapshot aux-sample clang-opt clang-path group setup-filter";

/// With --per-thread there are many rings, each with one writer, so they are smaller.
constexpr u64 kDefaultThreadRingSize = 128 * kKiB;

/// Throws if `option`, which reads the recording afterwards, would not find it in one file.
void check_rereading(std::string_view option, const RecordOptions& options) {
  const OutputOptions& output = options.output;
  if (output.switches() || (!options.with_kcore && OutputFile(output.path).is_stream()))
    throw Error(formatted("{} needs the recording in one file", option),
                "Leave out --switch-output, and name a file with -o.");
}

void check_page(const std::string& path, const OutputOptions& output) {
  const std::string recording = find_destination(output.path).path;
  guard_output(path, {recording, recording + ".old"});
  check_output_writable(path, kPrivateMode);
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

void settle_output(RecordRequest& request, const RecordPreset& preset) {
  OutputOptions& output = request.options.output;
  CallGraph& call_graph = request.options.sampling.call_graph;
  if (output.switches() || output.timestamped) settle_renamed_path(output.path);
  if (request.downloads.wanted()) check_rereading("--debuginfod", request.options);
  if (request.page) check_rereading("--html", request.options);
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

ElfFile open_running_vmlinux(const std::string& path) {
  ElfFile image = open_vmlinux(path);
  const BuildId id = running_kernel_build_id();
  if (id.empty() || image.build_id() != id)
    throw Error(formatted("'{}' does not have the running kernel's build id", printable(path)),
                "'reperf buildid-list -k' shows that id.");
  return image;
}

void cache_vmlinux(const ElfFile& image) {
  const BuildId id = image.build_id();
  const BuildIdCache cache(SymbolDirectories::standard());
  if (!cache.touch(id, "elf")) cache.add(id, "[kernel.kallsyms]", "elf", image.fd(), false);
}

void cache_debug_files(DebugDownloads& downloads, const std::string& recording) {
  Session session(open_recording(recording, ForeignOwner::accept), {.wants_symbols = false});
  const BuildIdCache cache(SymbolDirectories::standard());
  for (const BinaryId id : find_used_binaries(session, false)) {
    const BinaryIdentity& binary = session.binaries()[id].identity();
    if (const auto file = session.binaries().loader().files().find_binary(binary).file)
      downloads.complete(*file, binary.path, cache);
  }
  downloads.conclude();
}

/// Whether the recording needs the names of user code. A preset's tracepoints do only with stacks.
bool names_user_code(const RecordPreset& preset, const SamplingOptions& sampling) {
  return !preset.events || sampling.call_graph != CallGraph::none;
}

void settle_capture(const KvmContext& context, const RecordPreset& preset, TargetOptions& targets,
                    RecordRequest& request, const Invocation& call) {
  RecordOptions& options = request.options;
  const SamplingOptions& sampling = options.sampling;
  const bool for_kvm = preset.events || context.guests;
  Arguments operands = call.operands;
  // A dry run needs no command, but the events need a process. This one never gets to its exec.
  if (request.dry_run && operands.empty()) operands = {"/proc/self/exe"};
  Target target = targets.target(operands, for_kvm, preset.name);
  if (preset.watches_machine && target.is_command()) target.all_cpus = true;
  if (target.is_cpu_wide() && std::exchange(options.sampling.thread_counts, false)) {
    print_note(
        "-s has no counts to record, since these events belong to CPUs and not to threads. "
        "'reperf stat -a --per-thread' counts each thread.");
  }
  if (preset.events) targets.add_events(preset.events(targets.sources().tracefs));
  if (preset.sampled_events) {
    const std::string list = preset.sampled_events(targets.sources().pmus, targets.names_events());
    if (!list.empty()) targets.add_events(list);
  }
  if (!targets.names_events() && !request.waits.wall)
    targets.add_default_sampling_event(context.guests);

  const SamplerOptions chosen = options.sampler;
  static_cast<CaptureOptions&>(options) =
      targets.capture(std::move(target), provenance(call.command_line), sampling);
  options.sampler.aux_pages = chosen.aux_pages;
  options.sampler.unbuffered = chosen.unbuffered;
  if (preset.adjust) preset.adjust(options);
  plan_waits(options, request.waits, targets.sources());
  if (!names_user_code(preset, sampling) || request.dry_run)
    options.target.sets_up_runtimes = false;
  size_rings(request);
}

int run_record(const KvmContext& context, const RecordPreset& preset, TargetOptions& targets,
               RecordRequest& request, const Invocation& call) {
  RecordOptions& options = request.options;
  check_record_options(request);
  check_guest_options(context, request);
  if (!request.quiet) std::ranges::for_each(notes_on_idle_options(options), print_note);
  settle_output(request, preset);
  if (request.vmlinux) {
    const ElfFile image = open_running_vmlinux(*request.vmlinux);
    if (!request.dry_run) cache_vmlinux(image);
  }
  settle_capture(context, preset, targets, request, call);
  const auto notify = [&](std::string_view note) {
    if (!request.quiet) print_status(formatted("{}\n", note));
  };
  if (request.dry_run) {
    RunEnvironment environment(targets.schedule(), notify);
    try_recording(options, environment);
    return 0;
  }
  if (!request.quiet) {
    options.announce_file = [](std::string_view path) {
      print_record_step(formatted("Dump {}", printable(path)));
    };
  }

  RecordSummary summary;
  {
    RunEnvironment environment(targets.schedule(), notify);
    if (names_user_code(preset, options.sampling)) options.keep.runtimes = &environment.runtimes;
    summary = record(options, targets.sources(), environment);
    if (!request.quiet) {
      print_record_summary(summary, options, environment.runtimes.advice());
      if (preset.review) preset.review(summary.samples_by_event);
    }
  }
  if (request.downloads.wanted()) cache_debug_files(request.downloads, summary.written.path);
  if (request.page) {
    InputOptions input(context);
    input.set_path(summary.written.path);
    if (const int status = run_export(
            input,
            {.format = ExportFormat::html, .output = request.page, .shows_guests = context.guests}))
      return status;
    if (!request.quiet) print_record_step(formatted("Wrote {}", printable(*request.page)));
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
                     targets->guest_memory_options() + record_options(*request, *targets) +
                     collection_options(options.sampling) + sample_field_options(options.sampling),
          .refused = kPerfOnlyRecordOptions,
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) {
            return run_record(context, preset, *targets, *request, call);
          }};
}

Command record_command(const KvmContext& context) { return preset_record_command(context, {}); }

}  // namespace reperf
