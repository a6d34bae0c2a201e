#pragma once

#include "base/text_buffer.h"
#include "output/script/script_fields.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

/// A jitdump's offsets are our own, and mean nothing to other tools.
inline u64 shown_offset(const Frame& frame) {
  return frame.binary->identity().kind == BinaryKind::jitdump ? raw(frame.address) : frame.offset;
}

inline void write_function(TextBuffer& out, std::string_view name, const Frame& frame,
                           bool with_offset) {
  out.put(name);
  if (!with_offset) return;
  out.put("+0x");
  out.hex(frame.symbol_offset);
}

inline void write_symbol(TextBuffer& out, const Frame& frame, bool with_offset) {
  frame.named() ? write_function(out, frame.name(), frame, with_offset) : out.put("[unknown]");
}

/// Writes where addresses lie. Each worker has its own.
class FrameWriter {
 public:
  FrameWriter(TextBuffer& out, bool shows_kernel_path)
      : out_(out), shows_kernel_path_(shows_kernel_path) {}

  /// As " main+0x11 (/bin/p)", or as much of that as the fields ask for.
  void write_names(FieldSet fields, const Frame& frame) {
    using enum ScriptField;
    if (fields.has(sym)) {
      out_.put(' ');
      write_symbol(out_, frame, fields.has(symoff));
    }
    if (fields.has_any({dso, dsoff})) {
      out_.put(' ');
      write_binary(fields, frame);
    }
  }

  void write_binary(FieldSet fields, const Frame& frame) {
    out_.put('(');
    if (shows_kernel_path_ || fields.has(ScriptField::dsoff)) [[unlikely]] {
      write_path_and_offset(fields, frame);
    } else {
      out_.put(frame.binary->long_name());
    }
    out_.put(')');
  }

  /// In chains, perf gives user code as offsets in its binary.
  void write_chain_address(const Frame& frame) {
    out_.put('\t');
    out_.hex(
        frame.binary->identity().mode == CpuMode::user ? shown_offset(frame) : raw(frame.address),
        16);
  }

  /// `before`, and "file:line" or else the place in the binary; nothing if that is unknown too.
  void write_source_line(std::string_view before, const Frame& frame,
                         std::span<const SourceFrame> sources);

 private:
  void write_path_and_offset(FieldSet fields, const Frame& frame);

  TextBuffer& out_;
  bool shows_kernel_path_;
  absl::flat_hash_map<const Binary*, std::string> kernel_paths_;
};

}  // namespace reperf
