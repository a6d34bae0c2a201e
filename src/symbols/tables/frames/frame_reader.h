#pragma once

#include <dwarf.h>
#include "symbols/tables/frames/frame_table.h"

namespace reperf {

/// Reads the encodings of call frame information from part of a section. Throws Malformed.
class FrameTable::Reader {
 public:
  Reader(const FrameSection& section, size_t start, size_t end)
      : section_(section), end_(end), in_(Bytes(section.bytes).first(end), section.order) {
    in_.skip(start);
  }

  /// What follows an entry's length, which is consumed with it.
  Reader entry() {
    u64 length = read<u32>();
    const bool is_wide = length == ~u32{0};
    if (is_wide) length = read<u64>();
    const size_t start = position();
    skip(length);
    Reader body(section_, start, position());
    body.is_wide_ = is_wide && !section_.is_eh_frame;
    return body;
  }
  /// Reads an entry's first field, and gives the offset of its CIE; nothing if it is one itself.
  std::optional<u64> common_offset() {
    const size_t start = position();
    const u64 id = is_wide_ ? read<u64>() : read<u32>();
    if (section_.is_eh_frame) return id != 0 ? std::optional(start - id) : std::nullopt;
    return id != (is_wide_ ? ~u64{0} : ~u32{0}) ? std::optional(id) : std::nullopt;
  }

  [[nodiscard]] size_t position() const { return end_ - in_.remaining(); }
  [[nodiscard]] size_t end() const { return end_; }
  [[nodiscard]] bool at_end() const { return in_.remaining() == 0; }
  void skip(u64 size) { in_.skip(size); }
  template <class T>
  T read() {
    return in_.read<T>();
  }
  std::string_view text() { return in_.read_c_string(); }
  u64 unsigned_number() { return leb128(false); }
  u64 signed_number() { return leb128(true); }
  template <class T>
  u64 extended() {
    return static_cast<u64>(i64{read<T>()});
  }

  /// A DW_EH_PE_* value, without the base that the encoding may name.
  u64 encoded(u8 encoding) {
    switch (encoding & 0x0f) {
      case DW_EH_PE_uleb128: return unsigned_number();
      case DW_EH_PE_sleb128: return signed_number();
      case DW_EH_PE_udata2: return read<u16>();
      case DW_EH_PE_sdata2: return extended<std::int16_t>();
      case DW_EH_PE_udata4: return read<u32>();
      case DW_EH_PE_sdata4: return extended<i32>();
      case DW_EH_PE_udata8:
      case DW_EH_PE_sdata8: return read<u64>();
      default: return section_.is_64_bit ? read<u64>() : read<u32>();
    }
  }
  ElfAddress address(u8 encoding) {
    const u64 base = (encoding & 0x70) == DW_EH_PE_pcrel ? raw(section_.address) + position() : 0;
    const u64 sum = base + encoded(encoding);
    return ElfAddress{section_.is_64_bit ? sum : static_cast<u32>(sum)};
  }

 private:
  u64 leb128(bool is_signed) {
    u64 value = 0;
    for (u64 shift = 0;; shift += 7) {
      const u8 byte = read<u8>();
      if (shift < 64) value |= u64{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      return is_signed && (byte & 0x40) != 0 && shift + 7 < 64 ? value | ~u64{0} << (shift + 7)
                                                               : value;
    }
  }

  const FrameSection& section_;
  size_t end_;
  ByteCursor in_;
  bool is_wide_ = false;
};

/// Runs call frame instructions on a row.
class FrameTable::Interpreter {
 public:
  Interpreter(const Common& common, Reader instructions, FrameRow& row)
      : common_(common), in_(instructions), row_(row) {}

  /// Stops before the instructions for addresses beyond `wanted`. False if they make no sense.
  bool run(ElfAddress start, ElfAddress wanted);
  /// After a run: where the next row starts, if there is one.
  [[nodiscard]] ElfAddress location() const { return location_; }

 private:
  /// Compilers nest them once or twice.
  static constexpr size_t kMostRememberedRows = 16;

  bool execute(u8 instruction);
  bool set(u64 number, FrameRow::How how, u64 operand = 0);
  bool restore(u64 number);
  bool define_cfa(u64 number, u64 offset);
  bool advance(u64 steps);
  [[nodiscard]] u64 scaled(u64 factor) const {
    return factor * static_cast<u64>(common_.data_alignment);
  }
  /// Skips an expression, and gives its place.
  u64 block();

  const Common& common_;
  Reader in_;
  FrameRow& row_;
  ElfAddress location_{};
  size_t remembered_count_ = 0;
  std::array<FrameRow, kMostRememberedRows> remembered_;
};

}  // namespace reperf
