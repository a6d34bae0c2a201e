#include "cli/commands/kvm/exits_export.h"

#include "analysis/spans/rules/kvm_rules.h"
#include "analysis/spans/sinks/span_ticks.h"
#include "analysis/spans/span_engine.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/kvm/device_options.h"
#include "cli/shared/export/exporting.h"
#include "output/page/exits_page.h"

namespace reperf {
namespace {

SpanFilter exit_filter(const SampleFilter& filter) {
  if (!filter.cpus.empty() || !filter.times.empty() || !filter.comms.empty() ||
      filter.selects_places())
    throw Error("exits can be chosen only by --vm, --pid and --tid",
                "Leave out the other filters.");
  return {.pids = filter.pids, .tids = filter.tids, .vms = filter.vms};
}

/// The guests' names for a title, or their number if they are many.
std::string exit_page_guests(const SpanTable& table) {
  constexpr size_t kMostNamed = 3;
  std::map<Pid, std::string> guests;
  for (const SpanSection& section : table.sections)
    guests.try_emplace(section.owner.pid, section.owner.name);
  if (guests.size() > kMostNamed) return counted(guests.size(), "VM");
  std::vector<std::string> names;
  names.reserve(guests.size());
  for (const auto& [pid, name] : guests) names.push_back(formatted("{} ({})", name, raw(pid)));
  return join(names, ", ");
}

}  // namespace

void export_exits_page(const Sink& sink, Session& session, const SampleFilter& filter,
                       const Disclosure& disclosure) {
  if (disclosure.source) throw Error("the page of exits shows no code", "Leave out --with-source.");
  const Recording& recording = session.recording();
  const SpanRules rules =
      kvm_rules(recording, {.breakdown = has_kvm_breakdown(recording), .timeline = true});
  SpanEngine engine({.filter = exit_filter(filter),
                     .grouping = SpanGrouping::thread,
                     .distributions = true,
                     .timeline = true});
  engine.consume(session, rules);
  find_recorded_vms(filter.vms, session);
  const SpanTimeline timeline = engine.take_timeline();
  if (timeline.tracks.empty()) throw no_samples_error(session, filter, "export");
  const SpanTable table = engine.take(rules);
  write_exits_page(sink, frame_for(session, disclosure, exit_page_guests(table)), table, timeline);
}

void export_exit_stacks(const Sink& sink, Session& session, const ProfileOptions& options,
                        ExportRequest request, const std::vector<GivenDevices>& devices) {
  const Recording& recording = session.recording();
  const SpanRules rules = kvm_rules(
      recording, {.breakdown = has_kvm_breakdown(recording), .stacks = true, .devices = devices});
  const bool has_samples = rules.takes(SpanAction::sample);
  request.has_roots = true;
  request.shows_guests = false;
  request.counts_periods =
      request.counts_periods ||
      (!has_samples && ProfileExport(request).format() == ExportFormat::folded);
  const ProfileExport exporter(request);
  SpanEngine engine({.filter = exit_filter(options.filter),
                     .stacks = exporter.profile_options({}, options.chains)});
  engine.consume(session, rules);
  find_recorded_vms(options.filter.vms, session);
  check_device_vms(devices, session);
  Profile profile = engine.take_stacks();
  if (!has_samples && exporter.format() == ExportFormat::firefox) spread_into_ticks(profile);
  exporter.write(sink, std::move(profile), session, options.filter);
}

}  // namespace reperf
