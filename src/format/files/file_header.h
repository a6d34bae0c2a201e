#pragma once

#include "format/files/features/features.h"

namespace reperf {

struct Section {
  FileOffset offset{};
  u64 size = 0;

  [[nodiscard]] bool fits_in(u64 file_size) const {
    return raw(offset) <= file_size && size <= file_size - raw(offset);
  }
  [[nodiscard]] FileOffset end() const { return offset + size; }

  static Section decode(ByteCursor& in) { return {in.read<FileOffset>(), in.read<u64>()}; }
  void encode(ByteWriter& out) const { out.write_all(offset, size); }
  static constexpr size_t kEncodedSize = 16;
};

/// The start of a perf.data file or stream.
struct FileHeader {
  static constexpr size_t kSize = 104;
  static constexpr size_t kPipeSize = 16;

  ByteOrder order = ByteOrder::native;
  /// The file has the magic that perf wrote until Linux 3.3.
  bool old_magic = false;
  /// Records follow at once, and the members below are unused.
  bool piped = false;
  u64 attr_entry_size = 0;
  Section attrs;
  Section data;
  FeatureSet features;
};

/// Whether the first 16 bytes of a recording are those of a file, and not of a stream.
bool starts_file_format(Bytes bytes);

/// Decodes the first bytes of a recording; nothing if they are not a recording's.
std::optional<FileHeader> decode_file_header(Bytes bytes);
void encode_file_header(ByteWriter& out, const FileHeader& header);

}  // namespace reperf
