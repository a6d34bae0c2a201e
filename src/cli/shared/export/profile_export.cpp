#include "cli/shared/export/profile_export.h"

#include <map>

#include "analysis/profile/core_kinds.h"
#include "analysis/profile/projection.h"
#include "analysis/report/threads/thread_list.h"
#include "analysis/spans/sinks/span_ticks.h"
#include "analysis/timeline/sample_items.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/export/exporting.h"
#include "fleet/store/parquet_writer.h"
#include "format/records/samples/wall_samples.h"
#include "output/export/firefox.h"
#include "output/export/flame_svg.h"
#include "output/export/folded_text.h"
#include "output/export/perfetto.h"
#include "output/export/pprof.h"
#include "output/page/profile_page.h"

namespace reperf {
namespace {

constexpr auto kExportExtensions =
    word_table<ExportFormat>("extension", {{"html", ExportFormat::html},
                                           {"htm", ExportFormat::html},
                                           {"folded", ExportFormat::folded},
                                           {"txt", ExportFormat::folded},
                                           {"pprof", ExportFormat::pprof},
                                           {"pb", ExportFormat::pprof},
                                           {"gz", ExportFormat::pprof},
                                           {"parquet", ExportFormat::parquet},
                                           {"json", ExportFormat::firefox},
                                           {"svg", ExportFormat::svg},
                                           {"pftrace", ExportFormat::perfetto},
                                           {"perfetto-trace", ExportFormat::perfetto},
                                           {"perfetto", ExportFormat::perfetto}});

ExportFormat settle_format(const ExportRequest& request) {
  using enum ExportFormat;
  const auto format = request.format ? request.format : format_of_name(request.output.value_or(""));
  if (!format)
    throw Error("the format is not clear",
                "Add --format, or end -o's name in .html, .svg, .folded, .pb.gz, .parquet, .json "
                "or .pftrace.");
  if (request.event && format != folded && format != firefox && format != svg)
    throw Error("this format holds every event", "Leave out --event.");
  if (request.counts_periods && format != folded)
    throw Error("--periods is for folded stacks", "Leave it out.");
  if (request.disclosure.source && format != html)
    throw Error("only the page has room for source lines", "Leave out --with-source.");
  if (request.disclosure.arguments && format != html && format != firefox && format != svg)
    throw Error("this format has no room for the command line", "Leave out --with-arguments.");
  if (request.sort.given() && format == perfetto)
    throw Error("a timeline has a track for each thread, and functions as frames",
                "Leave out --sort.");
  // A missing library must show before a run, whose result would have nowhere to go.
  if (format == parquet) const DuckDb trial({.threads = 1});
  return *format;
}

std::vector<const Key*> usual_export_keys(ExportFormat format, const ExportRequest& request) {
  if (request.has_roots) return {&kSymbolKey};
  const bool is_drawn = format == ExportFormat::html || format == ExportFormat::svg;
  if (is_drawn && request.shows_guests) return {&kVmKey, &kSymbolKey};
  if (format == ExportFormat::folded || format == ExportFormat::svg)
    return {&kCommKey, &kSymbolKey};
  return {&kSymbolKey};
}

/// Whether the format has labels for keys such as comm. The others show them as outermost frames.
bool has_labels_in(ExportFormat format) {
  return format == ExportFormat::pprof || format == ExportFormat::parquet;
}

/// What must be added to a sample's time to give nanoseconds since 1970; at least roughly.
i64 clock_offset_of(const Recording& recording, const Profile& profile) {
  const Features& features = recording.features;
  if (features.has(Feature::clock_data))
    return static_cast<i64>(features.clock_reference.wall_nanos -
                            raw(features.clock_reference.time));
  u64 time = raw(features.first_sample);
  if (!features.has(Feature::sample_time) && recording.events.samples(PERF_SAMPLE_TIME)) {
    // All that is known then is when the file was last written.
    for (u32 labels = 0; labels < profile.label_sets.size(); ++labels)
      time = std::max(time, static_cast<u64>(profile.label(LabelSetId{labels}, kTimeKey).number));
  }
  return static_cast<i64>(recording_time(recording) - time);
}

/// In a store, a label that does not apply is empty.
void clear_labels_without_use(Profile& profile) {
  const bool has_waits = std::ranges::any_of(profile.events, [](const ProfileEvent& event) {
    return event.is_wall_clock || event.name == kOffCpuName;
  });
  for (LabelSet& labels : profile.label_sets) {
    for (size_t at = 0; at < labels.size(); ++at) {
      const Key* key = profile.label_keys[at];
      if (key == &kVmKey ? labels[at].number < 0 : key == &kStateKey && !has_waits)
        labels[at].text.clear();
    }
  }
}

bool is_of_one_kind(std::string_view event) { return !pmu_in_name(event).empty(); }

/// The wanted event, or else the first that has stacks. The profile must have some.
EventIndex choose_event(const Profile& profile, const std::optional<std::string>& wanted) {
  std::vector<bool> has_stacks(profile.events.size());
  for (const Stack& stack : profile.stacks) has_stacks[raw(stack.origin.event)] = true;
  std::vector<std::string> sampled;
  std::optional<EventIndex> chosen;
  for (u32 index = 0; index < profile.events.size(); ++index) {
    if (!has_stacks[index]) continue;
    sampled.push_back(profile.events[index].name);
    if (!chosen && (!wanted || sampled.back() == wanted)) chosen = EventIndex{index};
  }
  if (!chosen) {
    const auto known = std::ranges::find(profile.events, wanted, &ProfileEvent::name);
    const std::string name = printable(wanted.value_or(""));
    throw Error(known == profile.events.end() ? formatted("the recording has no event '{}'", name)
                : known->total.samples == 0
                    ? formatted("the event '{}' has no samples", name)
                    : formatted("no sample of '{}' passes the filters", name),
                formatted("It has samples of {}; name one with --event.", join(sampled, ", ")));
  }
  if (!wanted && sampled.size() > 1)
    print_note(
        formatted("This format holds one event, here '{}'; --event chooses another.", sampled[0]));
  return *chosen;
}

/// Whether the samples stand for waits of any length, so that only their weights mean anything.
bool is_elapsed_time(const Profile& profile, EventIndex event) {
  return raw(event) < profile.events.size() &&
         (profile.event(event).is_wall_clock || profile.event(event).name == kOffCpuName);
}

/// The name of the threads with the most samples.
std::string busiest_program(const Profile& profile) {
  std::vector<u64> by_labels(profile.label_sets.size());
  for (const Stack& stack : profile.stacks)
    by_labels[raw(stack.origin.labels)] += stack.weight.samples;
  std::map<std::string_view, u64> by_name;
  for (u32 labels = 0; labels < by_labels.size(); ++labels)
    by_name[profile.label(LabelSetId{labels}, kCommKey).text] += by_labels[labels];
  const auto busiest =
      std::ranges::max_element(by_name, {}, [](const auto& entry) { return entry.second; });
  return busiest != by_name.end() ? std::string(busiest->first) : "";
}

}  // namespace

std::optional<ExportFormat> format_of_name(std::string_view path) {
  return kExportExtensions.find(lower_case(path.substr(path.rfind('.') + 1)));
}

ProfileExport::ProfileExport(ExportRequest request)
    : request_(std::move(request)),
      format_(settle_format(request_)),
      keys_(request_.sort.keys(usual_export_keys(format_, request_))) {
  // Each sample needs a frame.
  if (has_labels_in(format_) && keys_.of_frames().empty()) keys_ = keys_.with({&kSymbolKey});
}

ProfileExport::ProfileExport(ExportRequest request, SortKeys keys)
    : request_(std::move(request)), format_(settle_format(request_)), keys_(std::move(keys)) {}

ProfileOptions ProfileExport::profile_options(SampleFilter filter, ChainOptions chains) const {
  const bool follows_time = format_ == ExportFormat::html || format_ == ExportFormat::firefox ||
                            format_ == ExportFormat::perfetto;
  SortKeys keys = format_ == ExportFormat::folded ? keys_
                  : format_ == ExportFormat::svg  ? keys_.with({&kCommKey})
                  : format_ == ExportFormat::parquet
                      ? keys_.with({&kCommKey, &kTimeKey, &kStateKey})
                      : with_threads(keys_);
  if (format_ == ExportFormat::parquet && !keys_.has(kTimeKey)) keys.time_quantum = kNanosPerSecond;
  if (format_ == ExportFormat::html || format_ == ExportFormat::perfetto)
    keys = keys.with({&kStateKey});
  if (filter.guests && format_ != ExportFormat::folded) keys = keys.with({&kVmKey});
  if (filter.guests && format_ == ExportFormat::pprof) keys = keys.with({&kVcpuKey});
  return {.filter = std::move(filter),
          .keys = std::move(keys),
          .grain = format_ == ExportFormat::pprof ? Grain::line : Grain::function,
          .by_address = false,
          .keeps_times = follows_time,
          .call_chains = true,
          .whole_chains = true,
          .chains = std::move(chains),
          // An event such as cpu_atom/cycles/ asks for one kind of core.
          .merges_core_kinds = !request_.event || !is_of_one_kind(*request_.event)};
}

void ProfileExport::project_frames(Profile& profile) const {
  project(profile, {.keys = has_labels_in(format_) ? SortKeys{keys_.of_frames()} : keys_,
                    .shows_binaries = format_ != ExportFormat::folded});
}

void ProfileExport::write(const Sink& sink, Profile profile, const Session& session,
                          const SampleFilter& filter) const {
  const Recording& recording = session.recording();
  if (profile.stacks.empty()) throw no_samples_error(session, filter, "export");
  if (format_ == ExportFormat::perfetto) {
    project_frames(profile);
    PerfettoTrace trace(sink);
    add_lasting_samples(trace, session, profile);
    return trace.finish(session.counts().lost());
  }
  if (format_ == ExportFormat::parquet) clear_labels_without_use(profile);
  const ExportSubject subject{
      .frame =
          [&](const Profile& projected) {
            return frame_for(session, request_.disclosure, busiest_program(projected));
          },
      .start = recording_time(recording),
      .nanos = recording.features.last_sample - recording.features.first_sample,
      .host = printable(recording.features.hostname),
      .clock_offset = format_ == ExportFormat::parquet ? clock_offset_of(recording, profile) : 0};
  write(sink, std::move(profile), subject);
}

void ProfileExport::write(const Sink& sink, Profile profile, const ExportSubject& subject) const {
  project_frames(profile);
  const auto frame = [&] { return subject.frame(profile); };
  switch (format_) {
    case ExportFormat::html:
      return write_profile_page(
          sink, frame(), profile,
          {.with_source = request_.disclosure.source, .store = subject.store});
    case ExportFormat::folded: {
      const EventIndex event = choose_event(profile, request_.event);
      return write_folded(sink, profile, event,
                          request_.counts_periods || is_elapsed_time(profile, event));
    }
    case ExportFormat::pprof: return sink(encode_pprof(profile, subject.start, subject.nanos));
    case ExportFormat::parquet: {
      DuckDb database;
      return sink(encode_profile_file(
          database, profile,
          {subject.host, static_cast<i64>(subject.start), subject.clock_offset}));
    }
    case ExportFormat::firefox: {
      const EventIndex event = choose_event(profile, request_.event);
      // The format has no weights.
      constexpr u64 kShortestTick = 100'000;
      if (is_elapsed_time(profile, event)) spread_into_ticks(profile, event, kShortestTick);
      return write_firefox(sink, profile, event, frame().title, subject.start);
    }
    case ExportFormat::svg:
      return write_flame_svg(sink, profile, choose_event(profile, request_.event), frame().title);
    case ExportFormat::perfetto: throw Error("a timeline needs a recording");
  }
}

}  // namespace reperf
