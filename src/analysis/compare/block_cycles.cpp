#include "analysis/compare/block_cycles.h"

#include <cmath>

#include "analysis/keys/address_labels.h"
#include "analysis/keys/block_keys.h"

namespace reperf {
namespace {

/// What one worker has seen.
struct alignas(64) BlockTally {
  using Function = std::pair<BinaryId, SymbolIndex>;

  absl::flat_hash_map<std::tuple<Function, u64, u64>, TimedBlock> blocks;
  absl::flat_hash_map<Function, u64> periods;
  u64 total_period = 0;
};

void tally_blocks(SampleReader& reader, BlockTally& tally) {
  for (size_t index = 0; index < count_branches(reader.whole()); ++index) {
    reader.seek_branch(index);
    const u64 cycles = reader.branch().flags.cycles();
    const auto code = cycles != 0 ? block_before_branch(reader) : std::nullopt;
    if (!code) continue;
    const Binary& binary = *reader.branch_source().binary;
    const SymbolIndex function = code->function.symbol;
    TimedBlock& block = tally.blocks[{{binary.id(), function}, code->first, code->last}];
    if (block.range.empty()) block.range = block_range_text(binary, *code, OffsetBase::hexadecimal);
    ++block.cycles.runs[static_cast<u16>(cycles)];
  }
}

BlockName block_function_name(const Session& session, BlockTally::Function function) {
  return {session.binaries()[function.first].short_name(),
          describe_symbol(session, {function.first, function.second}).text};
}

TimedBlocks merge_block_tallies(const Session& session, const SampleFilter& filter,
                                std::span<const BlockTally> tallies) {
  std::map<BlockName, u64> periods;
  u64 total = 0;
  for (const BlockTally& tally : tallies) {
    total += tally.total_period;
    for (const auto& [function, period] : tally.periods)
      periods[block_function_name(session, function)] += period;
  }
  TimedBlocks merged;
  for (const BlockTally& tally : tallies) {
    for (const auto& [key, block] : tally.blocks) {
      const BlockTally::Function function = std::get<0>(key);
      const Binary& binary = session.binaries()[function.first];
      if (!filter.accepts(binary) ||
          !filter.accepts_function(FunctionEntry(binary, function.second).name()))
        continue;
      BlockName name = block_function_name(session, function);
      const double share = percent_of(periods[name], total);
      name.first = std::get<1>(key);
      name.last = std::get<2>(key);
      TimedBlock& sum = merged[std::move(name)];
      sum.function_share = share;
      // Functions of one name may have different lines, and the choice must not depend on workers.
      sum.range = std::max(sum.range, block.range);
      for (const auto& [cycles, runs] : block.cycles.runs) sum.cycles.runs[cycles] += runs;
    }
  }
  return merged;
}

/// The mean of `value(cycles)` over all runs, and their number.
template <class Value>
std::pair<double, double> mean_over_runs(const CycleCounts& counts, Value value) {
  double sum = 0;
  double runs = 0;
  for (const auto& [cycles, count] : counts.runs) {
    sum += value(cycles) * static_cast<double>(count);
    runs += static_cast<double>(count);
  }
  return {sum / runs, runs};
}

}  // namespace

double CycleCounts::mean() const {
  return mean_over_runs(*this, [](double cycles) { return cycles; }).first;
}

double CycleCounts::variance_of_mean() const {
  const auto [variance, count] = mean_over_runs(
      *this, [centre = mean()](double cycles) { return (cycles - centre) * (cycles - centre); });
  return count > 1 ? variance / (count - 1) : 0;
}

std::array<double, CycleCounts::kBins> CycleCounts::bins() const {
  std::array<double, kBins> shares{};
  const size_t fewest = runs.begin()->first;
  const size_t range = std::max(kBins, runs.rbegin()->first - fewest + 1);
  for (const auto& [cycles, count] : runs)
    shares[(cycles - fewest) * kBins / range] += static_cast<double>(count);
  const double fullest = std::ranges::max(shares);
  for (double& share : shares) share /= fullest;
  return shares;
}

TimedBlocks time_blocks(Session& session, const SampleFilter& filter, const ChainOptions& chains) {
  SampleFilter of_samples = filter;
  of_samples.binaries.clear();
  of_samples.symbols.clear();
  SampleReaders readers(session, of_samples, chains);
  std::vector<BlockTally> tallies(session.jobs());
  session.visit_samples([&](std::span<const TimedRecord> records, unsigned worker) {
    SampleReader& reader = readers[worker];
    BlockTally& tally = tallies[worker];
    reader.start_run(Naming::at_once);
    for (const TimedRecord& timed : records) {
      // A group's sample comes once for each member, with the same branches.
      if (timed.counted_event != timed.event || !has_last_branches(timed.event->attr) ||
          !reader.seek(timed))
        continue;
      tally.total_period += reader.head().period;
      if (!reader.is_wanted()) continue;
      if (const Place self = locate_function(reader, reader.named_self()); self.named())
        tally.periods[{self.binary, self.symbol}] += reader.head().period;
      tally_blocks(reader, tally);
    }
  });
  return merge_block_tallies(session, filter, tallies);
}

std::optional<double> ComparedBlock::change(size_t file) const {
  if (sides[0] == nullptr || sides[file] == nullptr) return std::nullopt;
  return sides[file]->cycles.mean() - sides[0]->cycles.mean();
}

double ComparedBlock::error(size_t file) const {
  return std::sqrt(sides[0]->cycles.variance_of_mean() + sides[file]->cycles.variance_of_mean());
}

std::vector<ComparedBlock> compare_blocks(std::span<const TimedBlocks> recordings,
                                          size_t order_file) {
  std::map<BlockName, ComparedBlock> by_name;
  for (size_t file = 0; file < recordings.size(); ++file) {
    for (const auto& [name, block] : recordings[file]) {
      ComparedBlock& compared = by_name[name];
      compared.name = &name;
      compared.sides.resize(recordings.size());
      compared.sides[file] = &block;
    }
  }
  std::vector<ComparedBlock> blocks;
  blocks.reserve(by_name.size());
  for (auto& [name, block] : by_name) blocks.push_back(std::move(block));
  std::ranges::stable_sort(blocks, std::greater(), [&](const ComparedBlock& block) {
    const std::optional<double> change = block.change(order_file);
    return std::pair(block.sides[0] != nullptr ? block.sides[0]->function_share : -1,
                     change ? std::abs(*change) : -1);
  });
  return blocks;
}

}  // namespace reperf
