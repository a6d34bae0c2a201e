#include "output/script/script_formats.h"

#include "base/strings/formatted.h"
#include "output/script/fields/sample_details.h"
#include "output/script/fields/time_text.h"

namespace reperf {

void ScriptFormats::update(const Recording& recording, const FieldSelection& selection,
                           bool call_chains) {
  // One long name must not make every other event's label long too.
  constexpr size_t kWidestAligned = 256;
  if (!tracepoints_ && !recording.features.tracing_data.empty())
    tracepoints_.emplace(recording.features.tracing_data);
  register_names_ = reperf::register_names(recording.features.arch);
  size_t widest = 0;
  for (const RecordedEvent& event : recording.events)
    widest = std::max(widest, std::min(event.name.size(), kWidestAligned));
  formats_.clear();
  for (const RecordedEvent& event : recording.events) {
    const FieldSet fields = selection.fields_for(event);
    formats_.push_back(
        {fields, fields.has(ScriptField::ip) && call_chains && event.has_chains(),
         std::string(widest - std::min(widest, event.name.size()), ' ') + event.name + ": ",
         fields.has(ScriptField::trace) ? printer_for(event.attr, recording.header.order)
                                        : nullptr});
    if (fields.has(ScriptField::brcntr)) formats_.back().counters = {recording, event};
    if (fields.has(ScriptField::tod)) wall_clock_of(recording);
  }
  const auto has_counters = [](const EventFormat& format) { return !format.counters.empty(); };
  const auto wants_counters = [](const EventFormat& format) {
    return format.fields.has(ScriptField::brcntr);
  };
  if (std::ranges::any_of(formats_, wants_counters) &&
      std::ranges::none_of(formats_, has_counters)) {
    throw Error(formatted("the branches in '{}' have no counters", recording.name),
                "Leave brcntr out of -F, or record again with -j any,counter.");
  }
}

const TracepointPrinter* ScriptFormats::printer_for(const EventAttr& attr, ByteOrder order) {
  const TracepointFormat* format = tracepoints_ ? tracepoints_->of_event(attr) : nullptr;
  return format != nullptr
             ? &printers_.try_emplace(format->id, *tracepoints_, *format, order).first->second
             : nullptr;
}

}  // namespace reperf
