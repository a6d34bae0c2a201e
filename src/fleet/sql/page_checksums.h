#pragma once

#include "base/files/file.h"

namespace reperf {

/// Copies a Parquet file that DuckDB has written with zstd, and gives each page's frame its
/// checksum (RFC 8878). DuckDB writes none, but its decoder and those of other engines check them.
/// Returns false, with the copy unusable, if the file has more than such pages and its footer.
bool copy_with_page_checksums(const UniqueFd& parquet, const UniqueFd& copy);

}  // namespace reperf
