#pragma once

// Workers format runs of lines side by side, but a few things depend on the lines before: a
// relative time, and whether a thread's source line was just shown. A worker marks those places in
// its text, and the sequencer settles them as the runs are finished in order. It also deals lines
// out by event. Text without marks is passed on as it is.

#include <absl/container/flat_hash_map.h>

#include <map>

#include "output/script/fields/time_text.h"

namespace reperf {

/// Receives some of an event's lines, and the number of samples in them. Calls never overlap.
using EventSink = std::function<void(EventIndex event, std::string_view text, u64 samples)>;

/// One worker's text for one run.
class MarkedText : public TextBuffer {
 public:
  /// A line's time belongs here.
  void mark_time(Timestamp time) { marks_.push_back({Kind::time, size(), raw(time)}); }
  /// What follows is a sample of this event, or another record.
  void mark_sample(EventIndex event) { marks_.push_back({Kind::sample, size(), raw(event)}); }
  void mark_record() { marks_.push_back({Kind::record, size()}); }
  /// The line belongs here unless it is the last that the thread has shown. It must outlive the
  /// sequencer, and is known by its address.
  void mark_source(Tid thread, const std::string& line) {
    marks_.push_back({Kind::source, size(), 0, thread, &line});
  }

 private:
  friend class LineSequencer;

  enum class Kind : u8 { time, sample, record, source };
  struct Entry {
    Kind kind;
    size_t at;
    u64 value = 0;
    Tid thread = Tid::none;
    const std::string* line = nullptr;
  };

  std::vector<Entry> marks_;
};

class LineSequencer {
 public:
  /// The sinks must outlive it.
  LineSequencer(const Sink& sink, const EventSink& by_event, TimeBase base, bool nanoseconds)
      : sink_(sink), by_event_(by_event), time_base_(base), nanoseconds_(nanoseconds) {}

  /// Hands the next run's text over, and empties it.
  void finish(MarkedText& run);

 private:
  struct EventText {
    TextBuffer text;
    u64 samples = 0;
  };

  void write_time(TextBuffer& out, Timestamp time);

  const Sink& sink_;
  const EventSink& by_event_;
  TimeBase time_base_;
  bool nanoseconds_;
  Timestamp base_{};
  absl::flat_hash_map<Tid, const std::string*> last_sources_;
  TextBuffer common_;
  std::map<EventIndex, EventText> of_event_;
};

}  // namespace reperf
