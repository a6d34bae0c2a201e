#include "capture/names/jit_feed.h"

#include "format/files/name_notes.h"

namespace reperf {

void JitFeed::amend(std::string& records) {
  const std::string selected = select_name_records(records);
  command_lines_.observe(selected);
  records += command_lines_.take_notes();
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
