#include "cli/shared/export/exporting.h"

#include "base/files/replacing_file.h"
#include "base/local_time.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/export/output_guard.h"

namespace reperf {
namespace {

std::vector<std::string_view> filters_given(const SampleFilter& filter) {
  std::vector<std::string_view> given;
  const auto note = [&](bool is_given, std::string_view option) {
    if (is_given) given.push_back(option);
  };
  note(!filter.comms.empty(), "--comms");
  note(!filter.binaries.empty(), "--dsos");
  note(!filter.symbols.empty(), "--symbols");
  note(!filter.pids.empty(), "--pid");
  note(!filter.vms.empty(), "--vm");
  note(!filter.tids.empty(), "--tid");
  note(!filter.cpus.empty(), "--cpu");
  note(filter.socket.has_value(), "--socket-filter");
  note(!filter.times.empty(), "--time");
  note(filter.critical_path, "--critical-path");
  return given;
}

}  // namespace

bool holds_counts(const Recording& recording) {
  // What `perf stat record` writes to a pipe has no features, but none of its events samples.
  const EventList& events = recording.events;
  const auto only_counts = [](const RecordedEvent& event) {
    return event.attr.period == 0 && !event.attr.samples(PERF_SAMPLE_IP | PERF_SAMPLE_TID);
  };
  return recording.features.has(Feature::stat) ||
         (!events.empty() && std::all_of(events.begin(), events.end(), only_counts));
}

Error no_samples_error(const Session& session, const SampleFilter& filter, std::string_view verb) {
  if (const auto corruption = session.corruption()) return *corruption;
  const auto because = [&](std::string_view cause, std::string fix) {
    return Error(formatted("'{}' has no samples to {}: {}", printable(session.recording().name),
                           verb, cause),
                 std::move(fix));
  };
  const RecordCounts& counts = session.counts();
  u64 samples = 0;
  for (const EventCounts& event : counts.of_event) samples += event.samples;
  if (holds_counts(session.recording()))
    return because("it holds counts", "Read it with 'reperf stat report', or use 'reperf record'.");
  if (samples == 0)
    return because("none was recorded", "Record for longer, or at a higher rate with -F.");
  if (!filter.guests && counts.guest_samples == samples)
    return because("all were taken in guests",
                   formatted("Use 'reperf kvm --guest {}'.", verb == "compare" ? "diff" : verb));
  if (const auto given = filters_given(filter); !given.empty())
    return because(formatted("none of its {} passes {}", samples, join(given, " and ")),
                   "Loosen the filter; 'reperf report' and 'reperf script' show what there is.");
  if (!filter.host && counts.guest_samples == 0)
    return because("none was taken in a guest", "Add --host after 'kvm'.");
  return because(
      "they are switched off, or form no whole pair",
      "Leave out any --switch-on, or record for longer; 'reperf script' shows what there is.");
}

void write_export(const std::string& path, mode_t mode,
                  const std::function<void(const Sink&)>& write) {
  if (path == "-") return write(print);
  fail_on_file_size_limit();
  ReplacingFile file(path, mode);
  write([&](std::string_view text) { file.write(text); });
  file.publish();
}

u64 recording_time(const Recording& recording) {
  const Features& features = recording.features;
  if (features.has(Feature::clock_data) && features.has(Feature::sample_time))
    return features.clock_reference.wall_nanos +
           (features.first_sample - features.clock_reference.time);
  return recording.modified.tv_sec * kNanosPerSecond -
         (features.last_sample - features.first_sample);
}

PageFrame frame_for(const Session& session, const Disclosure& disclosure,
                    std::string_view program) {
  const Recording& recording = session.recording();
  const Features& features = recording.features;
  PageFrame frame{.title = printable(base_name(recording.name)), .warnings = warnings_of(session)};
  if (!program.empty()) frame.title = formatted("{} in {}", program, frame.title);
  if (disclosure.arguments && !features.command_line.empty()) {
    std::vector<std::string> words = features.command_line;
    words[0] = std::string(base_name(words[0]));
    frame.title = printable(join(words, " "));
  }
  for (const std::string& fact :
       {features.hostname, features.os_release, features.arch, features.cpu_description}) {
    if (!fact.empty()) frame.facts.push_back(printable(fact));
  }
  if (features.cpus_online > 0) frame.facts.push_back(counted(features.cpus_online, "CPU"));
  frame.facts.push_back(local_time_text(
      static_cast<std::time_t>(recording_time(recording) / kNanosPerSecond), "%Y-%m-%d %H:%M"));

  if (const auto corruption = session.corruption())
    frame.warnings.insert(frame.warnings.begin(), corruption->what());
  return frame;
}

}  // namespace reperf
