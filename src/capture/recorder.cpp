#include "capture/recorder.h"

#include "base/formatted.h"
#include "capture/output_file.h"
#include "capture/record_tally.h"
#include "format/file_writer.h"

namespace reperf {
namespace {

void add_kernel_build_ids(Features& features, const std::vector<KernelModule>& modules) {
  const auto add = [&](const BuildId& id, std::string name) {
    if (!id.empty())
      features.build_ids.push_back({CpuMode::kernel, Pid::none, id, std::move(name)});
  };
  // The vdso is left out on purpose: perf would look for it in its cache, and not use its own.
  add(running_kernel_build_id(), "[kernel.kallsyms]");
  for (const KernelModule& module : modules) add(module.build_id, formatted("[{}]", module.name));
}

/// Moves records from the rings to the file.
class Recorder {
 public:
  Recorder(Sampler& sampler, const OutputFile& output)
      : sampler_(sampler),
        writer_(output.fd(), output.path(), sampler.events()),
        tally_(sampler.events()) {}

  /// Writes records and then a marker, which tells readers how far they may sort.
  void write(std::string& records, RecordType marker) {
    tally_.add(records);
    ByteWriter end;
    encode_record(end, marker, 0, [] {});
    writer_.append(records.append(end.bytes()));
  }

  void follow(Run& run, bool ends_with_threads) {
    RingSet& rings = sampler_.rings();
    std::vector<pollfd> watched;
    do {
      watched.clear();
      rings.add_to(watched);
      const bool going = run.wait(watched, std::nullopt);
      ++wakeups_;
      rings.note_poll_results(watched);
      if (!going) return;
      drain();
    } while (!ends_with_threads || !rings.exhausted());
  }

  RecordSummary finish(Features features) {
    // Writing causes events of its own, so with the events on, draining might never end.
    sampler_.stop();
    while (drain()) {
    }
    ByteWriter losses;
    const u64 lost = sampler_.describe_losses(losses);
    writer_.append(losses.bytes());
    tally_.complete(features);
    writer_.finish(features);
    return {.wakeups = wakeups_,
            .bytes = writer_.size(),
            .samples = tally_.samples(),
            .lost = std::max(lost, tally_.lost()),
            .throttles = tally_.throttles()};
  }

  /// After a failed write, makes what is already in the file readable.
  void salvage() {
    sampler_.stop();
    writer_.finish_bare();
  }

 private:
  bool drain() {
    sampler_.drain(records_);
    if (records_.empty()) return false;
    write(records_, RecordType::finished_round);
    return true;
  }

  Sampler& sampler_;
  FileWriter writer_;
  RecordTally tally_;
  std::string records_;
  u64 wakeups_ = 0;
};

}  // namespace

RecordSummary record(const RecordOptions& options, const EventSources& sources,
                     RunEnvironment& environment) {
  const Target& target = options.target;
  const Schedule& schedule = environment.schedule;
  SamplingPlan plan = plan_sampling(options.events, options.sampling, target, schedule, Topology(),
                                    environment.notify);
  Run run(target.command, environment);
  OutputFile output(options.output);
  Sampler sampler(std::move(plan), target, run.command_pid(), options.sampler);
  const std::vector<KernelModule> modules =
      sampler.observes_kernel() ? running_modules() : std::vector<KernelModule>();
  Features features = describe_machine(sampler.specs(), sources, options.provenance);
  add_kernel_build_ids(features, modules);

  Recorder recorder(sampler, output);
  std::string existing = sampler.start_tracking(modules);
  recorder.write(existing, RecordType::finished_init);
  if (!schedule.starts_late()) sampler.start();
  run.start(
      [&](bool enabled, std::string_view name) { return sampler.set_enabled(enabled, name); });
  output.publish();

  RecordSummary summary;
  try {
    recorder.follow(run, target.command.empty());
    summary = recorder.finish(std::move(features));
  } catch (const Error&) {
    recorder.salvage();
    throw;
  }
  summary.outcome = run.finish();
  return summary;
}

}  // namespace reperf
