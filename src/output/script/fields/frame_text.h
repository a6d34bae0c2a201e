#pragma once

#include "base/strings/text_buffer.h"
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

  void write_chain_address(const Frame& frame) {
    out_.put('\t');
    out_.hex(chain_address(frame), 16);
  }

  /// The same as `write_chain_address`, `write_names` and a newline, in far fewer steps.
  [[gnu::always_inline]] void write_chain_line(FieldSet fields, const Frame& frame) {
    using enum ScriptField;
    if (!fields.has(sym) || !fields.has(symoff) || !fields.has(dso) || fields.has(dsoff) ||
        shows_kernel_path_) [[unlikely]]
      return write_unusual_chain_line(fields, frame);
    // The same few callers come again and again.
    KnownLine* const known = frame.after_call && frame.named()
                                 ? &known_lines_[raw(frame.address) * kOddMixer >> (64 - kLineBits)]
                                 : nullptr;
    if (known != nullptr && known->address == frame.address && known->binary == frame.binary &&
        known->offset == frame.offset) {
      char* const at = out_.start_writing(known->text.size());
      // GCC would copy them all with a slow string instruction.
      for (const size_t third : {0, 32, 64}) std::memcpy(at + third, &known->text[third], 32);
      return out_.end_writing(at + known->size);
    }
    const size_t start = out_.size();
    constexpr std::string_view kStart = "\t                ";
    constexpr size_t kMostBesideNames = 48;
    const std::string& binary = frame.binary->long_name();
    const std::string_view name = frame.named() ? frame.name() : std::string_view();
    char* at = out_.start_writing(name.size() + binary.size() + kMostBesideNames);
    const u64 address = chain_address(frame);
    at = write_word(at, kStart);
    TextBuffer::write_hex(at - TextBuffer::hex_digit_count(address), address);
    *at++ = ' ';
    if (frame.named()) {
      size_t done = 0;
      do {
        std::memcpy(at + done, name.data() + done, SymbolTable::kNameSlack);
      } while ((done += SymbolTable::kNameSlack) < name.size());
      at = TextBuffer::write_hex(write_word(at + name.size(), "+0x"), frame.symbol_offset);
    } else {
      at = write_word(at, "[unknown]");
    }
    at = std::ranges::copy(binary, write_word(at, " (")).out;
    out_.end_writing(write_word(at, ")\n"));
    if (known == nullptr || out_.size() - start > known->text.size()) return;
    known->address = frame.address;
    known->binary = frame.binary;
    known->offset = frame.offset;
    known->size = out_.text().copy(known->text.data(), known->text.size(), start);
  }
  /// Must be called when binaries may have been forgotten.
  void forget_lines() {
    for (KnownLine& line : known_lines_) line.binary = nullptr;
  }

  /// `before`, and "file:line" or else the place in the binary; nothing if that is unknown too.
  void write_source_line(std::string_view before, const Frame& frame,
                         std::span<const SourceFrame> sources);

 private:
  struct alignas(64) KnownLine {
    Address address{};
    const Binary* binary = nullptr;
    u64 offset = 0;
    size_t size = 0;
    std::array<char, 96> text{};
  };
  static constexpr unsigned kLineBits = 10;

  /// In chains, perf gives user code as offsets in its binary.
  static u64 chain_address(const Frame& frame) {
    return frame.binary->identity().mode == CpuMode::user ? shown_offset(frame)
                                                          : raw(frame.address);
  }
  [[gnu::always_inline]] static char* write_word(char* at, std::string_view word) {
    std::memcpy(at, word.data(), word.size());
    return at + word.size();
  }
  void write_unusual_chain_line(FieldSet fields, Frame frame);
  void write_path_and_offset(FieldSet fields, const Frame& frame);

  TextBuffer& out_;
  bool shows_kernel_path_;
  std::vector<KnownLine> known_lines_ = std::vector<KnownLine>(size_t{1} << kLineBits);
  absl::flat_hash_map<const Binary*, std::string> kernel_paths_;
};

}  // namespace reperf
