#include "base/strings/formatted.h"
#include "cli/commands/fleet/fleet.h"
#include "cli/commands/fleet/store_view.h"
#include "cli/shared/export/exporting.h"
#include "cli/shared/export/profile_export.h"
#include "fleet/query/store_keys.h"
#include "fleet/views/coverage_text.h"
#include "output/page/profile_page.h"

namespace reperf {
namespace {

constexpr size_t kUsualPagePeriods = 120;

/// One run of `fleet export`.
class FleetExport {
 public:
  OptionTable options() {
    return OptionTable{
               text_option("o,output", "FILE", "Where to write (default: standard output)",
                           request_.output),
               valued("format", "FORMAT",
                      "html, svg, folded, pprof or parquet (default: by the file's extension)",
                      [this](std::string_view word) {
                        request_.format = kExportFormats.parse(word);
                      })} +
           view_.options("Make frames of these, or labels in pprof and parquet") +
           OptionTable{view_.time_quantum_option(),
                       flag("periods", "Count periods in folded stacks, not samples",
                            request_.counts_periods)};
  }

  int run() {
    using enum ExportFormat;
    const std::string output = request_.output.value_or("-");
    const ExportFormat format = chosen_format(output);
    SortKeys keys = view_.keys(usual_keys(format));
    const bool has_labels = format == pprof || format == parquet;
    if (has_labels && keys.of_frames().empty()) keys = keys.with({&kSymbolKey});
    if (view_.has_time_quantum() && !keys.has(kUtcTimeKey) && format != html)
      throw Error("--time-quantum is for the sort key time", "Add --sort +time.");
    // A counter's samples are only its readings.
    request_.counts_periods |= format == folded && view_.wants_counters();
    const ProfileExport exporter(request_, keys);
    const mode_t mode = view_.guard_output(output);

    if (format == html) keys = keys_for_page(keys);
    if (format == parquet && !view_.is_sorted()) keys = keys_for_all_columns(keys);
    StoreSums sums = view_.ask(view_.selection(), keys, !keys.of_frames().empty());
    if (sums.profile.stacks.empty()) throw nothing_sampled(sums, "the selection");
    if (!has_labels) sums.name_empty_labels();

    PageFrame frame = view_.frame(sums, view_.selection());
    for (const std::string& warning : frame.warnings) {
      if (warning.starts_with(kGapsHeading)) print_note(warning);
    }
    if (format == svg) frame.title += formatted(": {}; {}", frame.facts[0], frame.facts[1]);
    if (format == html) lay_out_timeline(sums);
    if (format == html && page_.periods.key == nullptr)
      print_note(frame.warnings.emplace_back(
          "This selection is too large for a timeline and a choice of all labels. Export less of "
          "it with --since, --until or --where."));
    const UtcSpan range = sums.coverage.range;
    write_export(output, mode, [&](const Sink& sink) {
      exporter.write(sink, std::move(sums.profile),
                     {.frame = [&](const Profile&) { return frame; },
                      .start = unix_nanos_of(range.from),
                      .nanos = nanos_in(range.to - range.from),
                      .store = &page_});
    });
    return view_.status();
  }

 private:
  [[nodiscard]] ExportFormat chosen_format(const std::string& output) const {
    const auto format = request_.format ? request_.format : format_of_name(output);
    if (format && format != ExportFormat::firefox && format != ExportFormat::perfetto)
      return *format;
    throw Error(
        format ? formatted("the format {} needs each sample's time, and a store has only sums",
                           kExportFormats.word_for(format))
               : "the format is not clear",
        "Add --format html, svg, folded, pprof or parquet, or end -o's name in .html, .svg, "
        ".folded, .pb.gz or .parquet.");
  }

  [[nodiscard]] std::vector<const Key*> usual_keys(ExportFormat format) const {
    if (format == ExportFormat::parquet) return {&kUtcTimeKey, &kSymbolKey};
    if (view_.wants_counters()) return {&kHostKey, &kVmKey, &kSymbolKey};
    if (format == ExportFormat::html) return {&kSymbolKey};
    return {&kCommKey, &kSymbolKey};
  }

  SortKeys keys_for_all_columns(SortKeys keys) {
    if (!view_.has_time_quantum()) keys.time_quantum = kNanosPerSecond;
    return with_store_labels(std::move(keys), view_.survey(view_.selection()).label_names, true);
  }

  SortKeys keys_for_page(SortKeys keys) {
    const StoreSums survey = view_.survey(view_.selection());
    const Coverage& coverage = survey.coverage;
    const Periods periods(coverage.range, view_.period_for(coverage, kUsualPagePeriods));
    if (periods.count > PagePeriods::kMostSlots)
      throw Error(formatted("--time-quantum gives {} periods, and a page has room for {}",
                            periods.count, PagePeriods::kMostSlots),
                  "Give a longer one, or leave it out.");
    const bool in_full = fits_page_in_full(survey);
    if (in_full) keys = keys.with({&kUtcTimeKey});
    keys.time_quantum = nanos_in(periods.length);
    return with_store_labels(std::move(keys), survey.label_names, in_full);
  }

  void lay_out_timeline(const StoreSums& sums) {
    const Coverage& coverage = sums.coverage;
    const bool has_bars = sums.keys.has(kUtcTimeKey);
    const Millis length(sums.keys.time_quantum / kNanosPerMilli);
    // A last period in which no interval began has no samples of its own, and would look idle.
    const Periods periods = has_bars ? coverage.periods(length) : Periods(coverage.range, length);
    page_.periods = {
        has_bars ? &kUtcTimeKey : nullptr,
        {Timestamp{unix_nanos_of(periods.first)}, sums.keys.time_quantum * periods.count},
        static_cast<u32>(periods.count)};
    for (const Coverage::Host& host : coverage.hosts) page_.hosts.push_back(host.name);
    page_.watched = coverage.percent_by_period(periods);
  }

  StoreView view_;
  ExportRequest request_;
  PageOfStore page_;
};

}  // namespace

Command fleet_export_command() {
  const auto exporter = std::make_shared<FleetExport>();
  return {
      .usage = "--from DEST [OPTIONS] -o FILE",
      .description =
          "Turns a selection of a store into a web page, a flame graph, or another tool's input.",
      .options = exporter->options(),
      .run = [exporter](const Invocation&) { return exporter->run(); }};
}

}  // namespace reperf
