#pragma once

#include "format/files/sources/record_source.h"
#include "format/records/record.h"

namespace reperf {

constexpr bool is_compressed(RecordType type) {
  return type == RecordType::compressed || type == RecordType::compressed2;
}

/// The source from its current position on, with the contents of compressed records in their
/// place. Each leaves an empty record of its type behind, so that it can be counted.
/// Records that are whole frames are expanded by up to `jobs` threads. The source throws
/// Malformed once the data has used up its ExpansionBudget.
std::unique_ptr<RecordSource> decompress(std::unique_ptr<RecordSource> source, ByteOrder order,
                                         unsigned jobs = 1);

}  // namespace reperf
