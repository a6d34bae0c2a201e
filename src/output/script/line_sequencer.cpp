#include "output/script/line_sequencer.h"

namespace reperf {

void LineSequencer::finish(MarkedText& run) {
  if (run.marks_.empty()) return run.flush_to(sink_);
  TextBuffer* out = &common_;
  size_t done = 0;
  for (const MarkedText::Entry& mark : run.marks_) {
    out->put(run.text().substr(done, mark.at - done));
    done = mark.at;
    switch (mark.kind) {
      case MarkedText::Kind::time: write_time(*out, Timestamp{mark.value}); break;
      case MarkedText::Kind::record: out = &common_; break;
      case MarkedText::Kind::sample: {
        EventText& event = of_event_[EventIndex{static_cast<u32>(mark.value)}];
        ++event.samples;
        out = &event.text;
        break;
      }
      case MarkedText::Kind::source:
        if (std::exchange(last_sources_[mark.thread], mark.line) != mark.line) out->put(*mark.line);
        break;
    }
  }
  out->put(run.text().substr(done));
  run.truncate(0);
  run.marks_.clear();
  common_.flush_to(sink_);
  for (auto& [index, event] : of_event_) {
    if (event.samples > 0) by_event_(index, event.text.text(), std::exchange(event.samples, 0));
    event.text.truncate(0);
  }
}

void LineSequencer::write_time(TextBuffer& out, Timestamp time) {
  // What a recorder found at its start has no time, and is no base for others.
  if (time == Timestamp{}) return write_seconds(out, 0, nanoseconds_);
  if (base_ == Timestamp{}) base_ = time;
  write_seconds_since(out, base_, time, nanoseconds_);
  if (time_base_ == TimeBase::previous_line) base_ = time;
}

}  // namespace reperf
