#pragma once

#include "output/script/fields/frame_text.h"

namespace reperf {

/// Writes the fields brstack, brstacksym and brstackoff. Each worker has its own.
///
/// A program takes the same few branches again and again, so the text of each end is kept.
class BranchWriter {
 public:
  BranchWriter(TextBuffer& out, FrameWriter& frames, ByteOrder order)
      : out_(out), frames_(frames), order_(order) {}

  /// `addresses` has entered the sample's thread, and names only on request.
  void write(FieldSet fields, const Sample& sample, Resolver& addresses);

 private:
  /// A part of `kept_text_`.
  struct Piece {
    u32 start = 0;
    u32 size = 0;
  };

  void write_name(const Frame& frame, const Resolver& addresses);
  Piece keep_name(Frame frame, const Resolver& addresses);

  TextBuffer& out_;
  FrameWriter& frames_;
  ByteOrder order_;
  absl::flat_hash_map<std::pair<const Binary*, u64>, Piece> names_;
  TextBuffer kept_text_;
};

}  // namespace reperf
