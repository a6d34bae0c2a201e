#pragma once

#include <map>
#include <optional>

#include "reading/samples/sample_reader.h"

namespace reperf {

// A block is the code that runs from the target of one taken branch to the source of the next.
// Hardware that times its branches says how many cycles that took.

/// How often a block took each number of cycles.
struct CycleCounts {
  static constexpr size_t kBins = 8;

  std::map<u16, u64> runs;

  [[nodiscard]] double mean() const;
  /// The square of the mean's standard error.
  [[nodiscard]] double variance_of_mean() const;
  /// The runs in equal parts of the range from the fewest cycles to the most, each as a share of
  /// the fullest part.
  [[nodiscard]] std::array<double, kBins> bins() const;
};

/// Blocks match between builds if they lie alike in functions of one name.
struct BlockName {
  std::string binary;
  /// As reports print it.
  std::string function;
  u64 first = 0;
  u64 last = 0;

  auto operator<=>(const BlockName&) const = default;
};

struct TimedBlock {
  /// "FILE:LINE -> FILE:LINE", or the same with offsets.
  std::string range;
  /// The share of the samples that were taken in its function, in percent.
  double function_share = 0;
  CycleCounts cycles;
};

using TimedBlocks = std::map<BlockName, TimedBlock>;

/// The filter's binaries and functions choose blocks, and the rest of it samples.
TimedBlocks time_blocks(Session& session, const SampleFilter& filter, const ChainOptions& chains);

/// One block in each recording, the baseline first. It is null in those that lack it.
struct ComparedBlock {
  const BlockName* name = nullptr;
  std::vector<const TimedBlock*> sides;

  /// Of the mean cycles, from the baseline. Unset unless both have the block.
  [[nodiscard]] std::optional<double> change(size_t file) const;
  /// The standard error of a change that is set.
  [[nodiscard]] double error(size_t file) const;
};

/// The baseline's heaviest functions come first, and in each the largest changes in `order_file`.
/// The result points into the recordings' blocks.
std::vector<ComparedBlock> compare_blocks(std::span<const TimedBlocks> recordings,
                                          size_t order_file);

}  // namespace reperf
