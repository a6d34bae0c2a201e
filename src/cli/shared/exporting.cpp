#include "cli/shared/exporting.h"

#include <csignal>
#include <tuple>
#include "base/formatted.h"
#include "base/replacing_file.h"
#include "base/text.h"
#include "output/text/header_text.h"

namespace reperf {
void write_export(const std::string& path, mode_t mode,
                  const std::function<void(const Sink&)>& write) {
  if (path == "-") return write(print);
  // A limit on file size then shows as an error, which leaves nothing behind.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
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
