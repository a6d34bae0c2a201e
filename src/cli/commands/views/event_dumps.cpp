#include "cli/commands/views/event_dumps.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"

namespace reperf {
namespace {

constexpr size_t kLongestEventInName = 100;
constexpr size_t kMostDumps = 4096;

/// The name is from the recording, so it must not lead into another directory.
std::string as_part_of_file_name(std::string_view event) {
  std::string part(event.substr(0, kLongestEventInName));
  for (char& c : part) {
    if (c == '/' || c == '\\' || c <= ' ' || c > '~') c = '_';
  }
  return part;
}

std::string dump_prefix(std::string_view recording) {
  while (recording.size() > 1 && recording.ends_with('/')) recording.remove_suffix(1);
  return std::string(recording == "-" ? "perf.data" : recording);
}

}  // namespace

EventDumps::EventDumps(const Recording& recording) : recording_(recording) {
  fail_on_file_size_limit();
  open_new();
}

void EventDumps::open_new() {
  if (recording_.events.size() > kMostDumps) {
    throw Error(formatted("'{}' has more than {} events", recording_.name, kMostDumps),
                "Leave out --per-event-dump.");
  }
  for (const RecordedEvent& event : recording_.events) {
    if (dumps_.contains(event.index)) continue;
    const std::string part = as_part_of_file_name(event.name);
    std::string name = part;
    for (u32 number = raw(event.index) + 1; !names_.insert(name).second; ++number)
      name = formatted("{}-{}", part, number);
    const std::string path = formatted("{}.{}.dump", dump_prefix(recording_.name), name);
    dumps_.try_emplace(event.index, path, guard_output(path, {recording_.name}));
  }
}

void EventDumps::write(EventIndex event, std::string_view text, u64 samples) {
  if (!dumps_.contains(event)) open_new();
  Dump& dump = dumps_.at(event);
  dump.file.write(text);
  dump.bytes += text.size();
  dump.samples += samples;
}

void EventDumps::publish() {
  open_new();
  for (auto& [event, dump] : dumps_) {
    if (dump.samples == 0 && recording_.events[event].attr.is_dummy()) continue;
    dump.file.publish();
    print_status(formatted("[ reperf script: Wrote {:.3f} MB {} ({} samples) ]\n",
                           static_cast<double>(dump.bytes) / kMiB, printable(dump.path),
                           dump.samples));
  }
}

}  // namespace reperf
