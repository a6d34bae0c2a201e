#include "cli/shared/spans/span_stack_options.h"

#include "analysis/spans/sinks/span_ticks.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/export/exporting.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/running/sampling_options.h"
#include "output/report/report_text.h"

namespace reperf {
namespace {

/// Those of `report --no-children`. With children, each frame of the tracepoint's own way into the
/// kernel would repeat the whole tree.
HistogramOptions span_stack_rows() {
  HistogramOptions rows;
  rows.call_trees = true;
  return rows;
}

ExportFormat format_of_output(const std::string& path) {
  if (const auto format = format_of_name(path)) return *format;
  throw Error(formatted("the format of '{}' is not clear", printable(path)),
              "End -o's name in .folded, .html, .svg, .pb.gz, .parquet, .json or .pftrace.");
}

Error nothing_timed(const std::string& path) {
  return Error(
      formatted("nothing was timed, so there is nothing to write to '{}'", printable(path)),
      "Watch for longer or under more load, or loosen the filters.");
}

}  // namespace

OptionTable SpanStackOptions::options() {
  OptionTable rates = rate_options(sampling_);
  const auto set_output = [this](std::string_view path) {
    output_ = timeline_path_ = std::nullopt;
    const bool is_streamed = streams_slices_ && format_of_name(path) == ExportFormat::perfetto;
    (is_streamed ? timeline_path_ : output_) = path;
  };
  return {
      flag("g",
           of_exits_ ? "Also show the host's stacks, under the VM, exit and device that they served"
                     : "Also show the stacks at which pairs began, weighted by their time",
           asked_),
      option_named(rates, "call-graph"),
      valued("o,output", "FILE",
             "Write those stacks to FILE.folded, .html, .svg, .pb.gz or .json, or a "
             "timeline to FILE.pftrace",
             set_output)};
}

void SpanStackOptions::read_from(const std::string& recording) {
  if (const auto& path = output_ ? output_ : timeline_path_)
    mode_ = guard_output(*path, {recording});
}

std::optional<ProfileOptions> SpanStackOptions::settle() {
  if (!wanted()) return std::nullopt;
  if (!output_) return profile_options_for(span_stack_rows());
  const ExportFormat format = format_of_output(*output_);
  exporter_.emplace(ExportRequest{
      .format = format, .counts_periods = format == ExportFormat::folded, .has_roots = of_exits_});
  check_output_writable(*output_, mode_);
  return exporter_->profile_options({}, {});
}

std::optional<SliceOptions> SpanStackOptions::slices() {
  if (!timeline_path_) return std::nullopt;
  timeline_ = std::make_unique<SpanTraceFile>(*timeline_path_, mode_);
  return SliceOptions{&timeline_->trace(), of_exits_ ? "KVM exits" : "pairs"};
}

void SpanStackOptions::add_to(CaptureOptions& capture) const {
  if (!wanted()) return;
  SamplingOptions& sampling = capture.sampling;
  sampling.tracking = Tracking::mappings;
  sampling.call_graph = names_method() ? sampling_.call_graph : CallGraph::automatic;
  sampling.stack_size = sampling_.stack_size;
  sampling.max_stack = sampling_.max_stack;
  for (EventSpec& event : capture.events) {
    if (event.tracepoint != capture.events.front().tracepoint)
      event.terms.call_graph = CallGraph::none;
  }
}

std::string SpanStackOptions::take_text(SpanEngine& engine) const {
  return prints() ? text_of(engine.take_stacks()) : "";
}

std::string SpanStackOptions::text_of(const Profile& profile) {
  const HistogramOptions rows = span_stack_rows();
  std::string text;
  write_report([&](std::string_view part) { text += part; }, profile,
               build_histograms(profile, rows), rows,
               {.show_samples = true, .min_percent = rows.min_branch_percent});
  return text;
}

void SpanStackOptions::write_file(SpanEngine& engine, const Session& session) const {
  if (output_ && exporter_) write_file(engine.take_stacks(), session);
  if (!timeline_path_) return;
  if (timeline_->trace().empty()) throw nothing_timed(*timeline_path_);
  timeline_->publish(session.counts().lost());
}

void SpanStackOptions::write_file(Profile profile, const Session& session) const {
  if (!output_ || !exporter_) return;
  if (profile.stacks.empty()) throw nothing_timed(*output_);
  // The Gecko format has no weights.
  if (exporter_->format() == ExportFormat::firefox) spread_into_ticks(profile);
  write_export(*output_, mode_,
               [&](const Sink& sink) { exporter_->write(sink, std::move(profile), session); });
}

}  // namespace reperf
