#pragma once

#include <memory>
#include <string>
#include "format/files/features/features.h"

namespace reperf {

/// Packs records into COMPRESSED records. Each holds one whole zstd frame of whole records, so it
/// can be expanded without the others, and fits a reader's ExpansionBudget by itself.
/// One thread at a time may use it.
class Compressor {
 public:
  /// The most that one record expands to.
  static constexpr u32 kMaxFrameContent = 1 * kMiB;
  static constexpr u32 kMaxLevel = 22;

  explicit Compressor(u32 level);
  ~Compressor();

  /// The result lasts until the next call.
  Bytes compress(Bytes records);

  /// For the recording's features; it has the ratio so far.
  [[nodiscard]] CompressionInfo info() const;
  [[nodiscard]] u64 bytes_saved() const { return bytes_in_ - std::min(bytes_in_, bytes_out_); }

 private:
  struct Context;

  std::unique_ptr<Context> context_;
  u32 level_;
  /// How much input is likely to fill a record.
  size_t step_;
  ByteWriter out_;
  u64 bytes_in_ = 0;
  u64 bytes_out_ = 0;
};

}  // namespace reperf
