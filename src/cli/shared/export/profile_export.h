#pragma once

#include <optional>

#include "analysis/profile/profile_builder.h"
#include "base/strings/text_buffer.h"
#include "base/strings/word_table.h"
#include "cli/shared/export/disclosure.h"
#include "cli/shared/views/sort_options.h"

namespace reperf {

struct PageFrame;
struct PageOfStore;

enum class ExportFormat : u8 { html, folded, pprof, firefox, svg, perfetto, parquet };

inline constexpr auto kExportFormats =
    word_table<ExportFormat>("format", {{"html", ExportFormat::html},
                                        {"folded", ExportFormat::folded},
                                        {"pprof", ExportFormat::pprof},
                                        {"parquet", ExportFormat::parquet},
                                        {"firefox", ExportFormat::firefox},
                                        {"svg", ExportFormat::svg},
                                        {"perfetto", ExportFormat::perfetto}});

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

/// What some formats say of a profile besides its stacks.
struct ExportSubject {
  /// Called only for the formats that have a title. It gets the projected profile.
  std::function<PageFrame(const Profile&)> frame;
  /// When it began, in nanoseconds since 1970, and how long it lasted.
  u64 start = 0;
  u64 nanos = 0;
  /// For Parquet: the host unless a label says it, and what turns a label's time into a date.
  std::string host;
  i64 clock_offset = 0;
  const PageOfStore* store = nullptr;
};

/// Writes any profile in the format that the user asked for.
class ProfileExport {
 public:
  /// Throws if the format is not clear, or does not fit the rest of the request.
  explicit ProfileExport(ExportRequest request);
  /// With these keys in place of those of the request's `sort`.
  ProfileExport(ExportRequest request, SortKeys keys);

  [[nodiscard]] ExportFormat format() const { return format_; }
  /// What the profile must keep.
  [[nodiscard]] ProfileOptions profile_options(SampleFilter filter, ChainOptions chains) const;
  /// The session, which has been read, gives the title and the warnings. Throws before it writes
  /// anything if there are no samples; the filter is for that message. For Perfetto, the samples
  /// must be spans or those of a wall clock: others take the way of timeline_export.h.
  void write(const Sink& sink, Profile profile, const Session& session,
             const SampleFilter& filter = {}) const;
  /// The same without a session, and so not for Perfetto. The profile has stacks.
  void write(const Sink& sink, Profile profile, const ExportSubject& subject) const;

 private:
  void project_frames(Profile& profile) const;

  ExportRequest request_;
  ExportFormat format_;
  SortKeys keys_;
};

}  // namespace reperf
