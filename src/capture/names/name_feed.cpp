#include "capture/names/name_feed.h"

#include "format/files/name_notes.h"

namespace reperf {

NameFeed::NameFeed(const EventList& events, RuntimeSetup& runtimes, const CaptureOptions& capture)
    : events_(events),
      runtimes_(runtimes),
      copied_text_(events.front().layout.trailer_size()),
      guests_(events, capture),
      command_lines_(events, std::bind_front(&GuestCollector::observe_arguments, &guests_)) {}

void NameFeed::add_guests(std::string& records) {
  // Other views of tracepoints show no VMs, and have millions of records to get through.
  if (guests_.is_about_guests() || events_.front().attr.type != PERF_TYPE_TRACEPOINT) {
    guests_.observe_tasks(records);
    guests_.observe_samples(records);
  }
  // Nothing drains the rings meanwhile.
  constexpr std::chrono::milliseconds kPatience{10};
  ByteWriter out;
  for (const GuestNote& note : guests_.take_news(kPatience)) encode_guest_notes(out, note);
  guests_.take_files(
      [&](const std::string& name, Bytes contents) { encode_file_pieces(out, name, contents); });
  records += out.bytes();
}

void NameFeed::amend(std::string& records) {
  const std::string selected = select_name_records(records);
  command_lines_.observe(selected);
  records += command_lines_.take_notes();
  add_guests(records);
  records += copied_text_.corrections(selected);
  for (const auto& [time, record] : sort_by_time(selected, events_)) {
    try {
      runtimes_.inspect(record);
      jits_.inspect(record);
    } catch (const Error&) {
      // A file that cannot be read costs only its own names.
    }
  }
  ByteWriter pieces;
  ++rounds_;
  jits_.take_news({rounds_, rounds_}, [&](const std::string& name, Bytes items) {
    encode_file_pieces(pieces, name, items);
  });
  records += pieces.bytes();
}

}  // namespace reperf
