// The key table's rows for blocks, and those that sum up the outcomes of branches.

#include "analysis/keys/block_keys.h"

#include "analysis/keys/address_labels.h"
#include "analysis/keys/label_reader.h"
#include "analysis/report/code/function_code.h"
#include "base/strings/formatted.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

Place locate_block(SampleReader& reader) {
  const CodeBlock block = block_before_branch(reader).value();
  return {block.function.binary, block.function.symbol, u64{block.first} << 32 | block.last};
}

Label describe_block(const Session& session, const Place& place) {
  const CodeBlock block{{place.binary, place.symbol},
                        static_cast<u32>(place.offset >> 32),
                        static_cast<u32>(place.offset)};
  return {static_cast<i64>(place.offset),
          formatted("[{}]", block_range_text(session.binaries()[place.binary], block,
                                             OffsetBase::decimal))};
}

/// From the function's start; none if its code cannot be had.
std::vector<u64> instruction_starts(const Binary& binary, SymbolIndex function) {
  const Symbol extent = FunctionEntry(binary, function).extent();
  std::vector<u64> starts;
  try {
    const auto code = find_code(binary, extent, CodeSources::binaries);
    if (!code) return {};
    const auto bytes =
        code->file.read(raw(code->offset), std::min<u64>(extent.size, kLargestAnnotated));
    for (const auto& each : disassemble(bytes, code->address, code->file.header().e_machine))
      starts.push_back(each.address - code->address);
  } catch (const Error&) {
    return {};
  }
  return starts;
}

/// A block's instructions and its cycles.
class BlockIpcReader : public LabelReader {
 public:
  BlockIpcReader(const Key&, const SortKeys&, const Session&) {}

  u64 read(SampleReader& reader) override {
    const u64 cycles = reader.branch().flags.cycles();
    const auto block = cycles != 0 ? block_before_branch(reader) : std::nullopt;
    if (!block) return 0;
    const auto [entry, added] = starts_.try_emplace(block->function);
    std::vector<u64>& starts = entry->second;
    if (added) starts = instruction_starts(*reader.branch_source().binary, block->function.symbol);
    const auto count = std::ranges::upper_bound(starts, block->last) -
                       std::ranges::lower_bound(starts, block->first);
    return count > 0 ? pack_ratio(static_cast<u64>(count), cycles) : 0;
  }
  void forget() override { starts_.clear(); }

 private:
  std::map<Place, std::vector<u64>> starts_;
};

/// The sum of `Measure` over the branch that the reader is at, or else over all of its sample's.
template <u64 (*Measure)(const BranchFlags&)>
u64 sum_over_branches(SampleReader& reader, const SortKeys& keys) {
  if (keys.weighing == Weighing::branches) return Measure(reader.branch().flags);
  const ByteOrder order = reader.session().recording().header.order;
  u64 sum = 0;
  for (size_t index = 0; index < count_branches(reader.whole()); ++index)
    sum += Measure(branch_of(reader.whole(), index, order).flags);
  return sum;
}

u64 measure_prediction(const BranchFlags& flags) {
  return pack_ratio(flags.predicted() ? 100 : 0, flags.predicted() || flags.mispredicted() ? 1 : 0);
}
u64 measure_abort(const BranchFlags& flags) { return flags.aborts() ? 1 : 0; }
u64 measure_cycles(const BranchFlags& flags) {
  return pack_ratio(flags.cycles(), flags.cycles() != 0 ? 1 : 0);
}

template <int Decimals, bool IsPercent = false>
void print_ratio(const KeyCell& cell, const KeyValue& value) {
  if (value.number < 0) return cell.out.put('-');
  cell.out.put(formatted("{:.{}f}{}", static_cast<double>(value.number) / kRatioScale, Decimals,
                         IsPercent ? "%" : ""));
}

/// Completes a row whose labels are numbers to sum. Its name is its field.
constexpr Key summed_branch_key(Key key) {
  key.describe = describe_number;
  key.is_final = key.aligns_right = true;
  key.number_field = key.name;
  return needing_branches(key);
}

constexpr std::array kBlockKeys{
    summed_branch_key({.name = "ipc_lbr",
                       .heading = "IPC",
                       .make_reader = make_label_reader<BlockIpcReader>,
                       .is_of_branch = true,
                       .in_row = InRow::ratio,
                       .print = print_ratio<2>}),
    summed_branch_key({.name = "callchain_branch_predicted",
                       .heading = "Predicted",
                       .read = sum_over_branches<measure_prediction>,
                       .in_row = InRow::ratio,
                       .print = print_ratio<1, true>}),
    summed_branch_key({.name = "callchain_branch_abort",
                       .heading = "Abort",
                       .read = sum_over_branches<measure_abort>,
                       .in_row = InRow::total,
                       .print = print_number}),
    summed_branch_key({.name = "callchain_branch_cycles",
                       .heading = "Cycles",
                       .read = sum_over_branches<measure_cycles>,
                       .in_row = InRow::ratio,
                       .print = print_ratio<0>}),
};

constexpr Key kBlockBinaryKey =
    text_key({.name = "dso",
              .heading = "Shared Object",
              .read = [](SampleReader& reader,
                         const SortKeys&) { return u64{raw(reader.branch_source().binary->id())}; },
              .describe = describe_binary,
              .aligns_right = true,
              .least_width = 20});

}  // namespace

constexpr Key kBlockKey = of_branch(text_key({.name = "block",
                                              .heading = "[Program Block Range]",
                                              .locate = locate_block,
                                              .describe_place = describe_block,
                                              .aligns_right = true,
                                              .least_width = 70}));

std::span<const Key> block_key_table() { return kBlockKeys; }

std::optional<CodeBlock> block_before_branch(SampleReader& reader) {
  const size_t earlier = reader.branch_index() + 1;
  if (earlier >= count_branches(reader.whole())) return std::nullopt;
  const u64 length =
      reader.branch().from -
      branch_of(reader.whole(), earlier, reader.session().recording().header.order).to;
  const Place end = locate_instruction(reader, reader.branch_source());
  if (!end.named() || length > end.offset) return std::nullopt;
  return CodeBlock{{end.binary, end.symbol},
                   static_cast<u32>(end.offset - length),
                   static_cast<u32>(end.offset)};
}

u64 cycles_of_block(SampleReader& reader) {
  return block_before_branch(reader) ? reader.branch().flags.cycles() : 0;
}

std::string block_range_text(const Binary& binary, const CodeBlock& block, OffsetBase base) {
  const SymbolIndex function = block.function.symbol;
  const auto end_text = [&](u32 offset) {
    std::string line = source_line_at(binary, start_of_function(binary, function) + offset);
    if (!line.empty()) return line;
    const std::string_view name = FunctionEntry(binary, function).name();
    return base == OffsetBase::decimal ? formatted("{}+{}", name, offset)
                                       : formatted("{}+{:#x}", name, offset);
  };
  return formatted("{} -> {}", end_text(block.first), end_text(block.last));
}

SortKeys keys_for_blocks() {
  SortKeys keys{{&kBlockKey, &kBlockBinaryKey}};
  keys.weighing = Weighing::branches;
  keys.only_fields = true;
  for (const Figure figure :
       {Figure::cycles_share, Figure::cycles, Figure::mean_cycles_share, Figure::mean_cycles})
    keys.fields.push_back({.figure = figure});
  return keys;
}

}  // namespace reperf
