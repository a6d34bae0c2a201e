#pragma once

#include <optional>

#include "analysis/profile/profile_builder.h"
#include "base/text_buffer.h"
#include "cli/shared/disclosure.h"
#include "cli/shared/sort_options.h"

namespace reperf {

enum class ExportFormat : u8 { html, folded, pprof, firefox, svg, perfetto };

/// By its extension.
std::optional<ExportFormat> format_of_name(std::string_view path);

struct ExportRequest {
  /// By default, the output's extension tells.
  std::optional<ExportFormat> format;
  std::optional<std::string> output;
  std::optional<std::string> event;
  bool counts_periods = false;
  /// The page then starts each stack with its VM.
  bool shows_guests = false;
  /// The stacks bring their own outermost frames, so no thread's name goes there.
  bool has_roots = false;
  SortOptions sort;
  Disclosure disclosure;
};

/// Writes any profile in the format that the user asked for.
class ProfileExport {
 public:
  /// Throws if the format is not clear, or does not fit the rest of the request.
  explicit ProfileExport(ExportRequest request);

  [[nodiscard]] ExportFormat format() const { return format_; }
  /// What the profile must keep.
  [[nodiscard]] ProfileOptions profile_options(SampleFilter filter, ChainOptions chains) const;
  /// The session, which has been read, gives the title and the warnings. Throws before it writes
  /// anything if there are no samples; the filter is for that message. For Perfetto, the samples
  /// must be spans or those of a wall clock: others take the way of timeline_export.h.
  void write(const Sink& sink, Profile profile, const Session& session,
             const SampleFilter& filter = {}) const;

 private:
  ExportRequest request_;
  ExportFormat format_;
  SortKeys keys_;
};

}  // namespace reperf
