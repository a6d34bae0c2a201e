#pragma once

#include "format/files/record_source.h"
#include "format/records/record.h"

namespace reperf {

constexpr bool is_compressed(RecordType type) {
  return type == RecordType::compressed || type == RecordType::compressed2;
}

/// Compressed data may expand to this many times its size, and this much more.
constexpr u64 kMaxExpansion = 4096;
constexpr u64 kExpansionAllowance = 256 * kMiB;

/// The source from its current position on, with the contents of compressed records in their
/// place. Each leaves an empty record of its type behind, so that it can be counted.
/// Records that are whole frames are expanded by up to `jobs` threads.
std::unique_ptr<RecordSource> decompress(std::unique_ptr<RecordSource> source, ByteOrder order,
                                         unsigned jobs = 1);

}  // namespace reperf
