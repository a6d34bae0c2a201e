#include "output/script/fields/frame_text.h"

#include "base/strings/formatted.h"
#include "symbols/code/kernel_code.h"

namespace reperf {

void FrameWriter::write_source_line(std::string_view before, const Frame& frame,
                                    std::span<const SourceFrame> sources) {
  if (!sources.empty() && !sources[0].file.empty()) {
    out_.put(
        formatted("{}{}:{}", before, frame.binary->shown_path(sources[0].file), sources[0].line));
  } else if (frame.binary->identity().kind != BinaryKind::unknown) {
    out_.put(formatted("{}{}[{:x}]", before, frame.binary->short_name(), shown_offset(frame)));
  }
}

void FrameWriter::write_unusual_chain_line(FieldSet fields, Frame frame) {
  write_chain_address(frame);
  write_names(fields, frame);
  out_.put('\n');
}

void FrameWriter::write_path_and_offset(FieldSet fields, const Frame& frame) {
  const BinaryKind kind = frame.binary->identity().kind;
  if (shows_kernel_path_ && kind == BinaryKind::kernel) {
    const auto [path, added] = kernel_paths_.try_emplace(frame.binary);
    if (added) path->second = kernel_image_name(*frame.binary);
    out_.put(path->second);
  } else {
    out_.put(frame.binary->long_name());
  }
  const bool is_object =
      kind == BinaryKind::file || kind == BinaryKind::vdso || kind == BinaryKind::module;
  if (!fields.has(ScriptField::dsoff) || !is_object) return;
  out_.put("+0x");
  out_.hex(frame.offset);
}

}  // namespace reperf
