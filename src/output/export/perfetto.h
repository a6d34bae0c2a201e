#pragma once

#include <memory>

#include "analysis/timeline/timeline.h"
#include "base/strings/text_buffer.h"

namespace reperf {

/// Writes Perfetto's protobuf trace as the items come. Memory follows the distinct threads, names
/// and stacks. The sink gets nothing before the first item.
class PerfettoTrace final : public Timeline {
 public:
  explicit PerfettoTrace(Sink sink);
  ~PerfettoTrace() override;

  TimelineSource add_source(std::string_view name) override;
  TimelineStack intern(TimelineSource source, const Profile& profile, const Stack& stack) override;
  void name_thread(Task task, Timestamp time, std::string_view thread,
                   std::string_view process) override;
  void add(const TimelineItem& item) override;

  [[nodiscard]] bool empty() const { return !first_item_; }
  /// It must not be empty. Perfetto warns of `lost_records`.
  void finish(u64 lost_records);

 private:
  struct Tables;

  u64 track_for(const TimelineItem& item);
  void add_sample(const TimelineItem& item);
  void add_track_events(const TimelineItem& item);

  Sink sink_;
  std::string bytes_;
  std::unique_ptr<Tables> tables_;
  std::optional<std::pair<TimelineSource, Timestamp>> first_item_;
};

}  // namespace reperf
