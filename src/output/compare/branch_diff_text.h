#pragma once

#include "analysis/compare/block_cycles.h"
#include "analysis/compare/hot_streams.h"
#include "output/report/diff_text.h"

namespace reperf {

/// The text of `perf diff -c cycles`.
std::string block_diff_text(std::span<const ComparedBlock> blocks, const DiffStyle& style);

/// The text of `perf diff --stream`.
std::string stream_diff_text(std::span<const HotStream> streams);

}  // namespace reperf
