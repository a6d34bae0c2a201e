#pragma once

#include <optional>
#include <string>

#include "analysis/report/table/histogram.h"
#include "analysis/spans/span_engine.h"
#include "base/files/replacing_file.h"
#include "capture/sampling/sampler.h"
#include "cli/shared/export/profile_export.h"
#include "cli/shared/spans/span_trace_file.h"

namespace reperf {

/// -g and -o of a command that times spans: their stacks, as text after each table or as an export.
class SpanStackOptions {
 public:
  /// The stacks of exits are those of the host's samples in them.
  /// With `streams_slices`, a timeline is written as spans end, and needs no stacks.
  explicit SpanStackOptions(bool of_exits = false, bool streams_slices = false)
      : of_exits_(of_exits), streams_slices_(streams_slices) {}

  OptionTable options();
  /// Acts as -g.
  void ask() { asked_ = true; }

  [[nodiscard]] bool wanted() const { return asked_ || names_method() || output_; }
  [[nodiscard]] bool prints() const { return wanted() && !output_; }
  /// Whether --call-graph was given, which only a live run can use.
  [[nodiscard]] bool names_method() const { return sampling_.call_graph != CallGraph::none; }

  /// Throws if the output would overwrite the recording. It will be no more readable than that.
  void read_from(const std::string& recording);
  /// What the engine must keep, if anything. Throws if the output cannot be written.
  std::optional<ProfileOptions> settle();
  /// After that, for a SpanEngine: where its spans go, if -o names a timeline.
  std::optional<SliceOptions> slices();
  /// Makes a live run take call chains, only at its first tracepoint, which begins the spans.
  void add_to(CaptureOptions& capture) const;

  /// The heaviest stacks since the last call; empty unless `prints`.
  [[nodiscard]] std::string take_text(SpanEngine& engine) const;
  [[nodiscard]] static std::string text_of(const Profile& profile);
  /// Writes the stacks or the timeline of the whole run, if -o was given. Throws if it is empty.
  void write_file(SpanEngine& engine, const Session& session) const;
  void write_file(Profile profile, const Session& session) const;

 private:
  bool of_exits_;
  bool streams_slices_;
  bool asked_ = false;
  SamplingOptions sampling_;
  /// At most one of these is set.
  std::optional<std::string> output_;
  std::optional<std::string> timeline_path_;
  std::unique_ptr<SpanTraceFile> timeline_;
  mode_t mode_ = kPrivateMode;
  std::optional<ProfileExport> exporter_;
};

}  // namespace reperf
