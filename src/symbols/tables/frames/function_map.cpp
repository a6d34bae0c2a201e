#include "symbols/tables/frames/function_map.h"

#include <elf.h>
#include <algorithm>
#include "symbols/tables/frames/unwind_table.h"

namespace reperf {
namespace {

using SavedHow = FrameRow::How;

constexpr u64 kLinkBlockSize = 16;
constexpr u64 kMostLinkBlocks = 16 * kMiB;

/// Where an x86 machine keeps its frame records. Registers have their DWARF numbers.
struct X86Frames {
  u8 frame_pointer;
  u8 stack_pointer;
  i32 word;
};

FrameLink x86_link(const FrameRow& row, X86Frames machine) {
  const auto [how, place] = row.registers[machine.frame_pointer];
  if (row.cfa_register == machine.frame_pointer && row.cfa_offset == 2 * machine.word)
    return FrameLink::record;
  // GCC aligns the stack first, and then makes a record with a copy of the return address.
  if (how == SavedHow::saved_at_expression) return FrameLink::record;
  // Compilers leave the rule in place after the register has been popped.
  const bool popped = how == SavedHow::saved_at_offset &&
                      row.cfa_register == machine.stack_pointer && i64{row.cfa_offset} + place < 0;
  return how == SavedHow::unchanged || popped ? FrameLink::untouched : FrameLink::clobbered;
}

/// GCC's rules never mention the frame pointer's new value, so the saved pair has to show it.
FrameLink arm64_link(const FrameRow& row) {
  const FrameRow::Register frame_pointer = row.registers[29];
  const FrameRow::Register link = row.registers[30];
  if (frame_pointer.how == SavedHow::unchanged)
    return link.how == SavedHow::unchanged ? FrameLink::link_register : FrameLink::untouched;
  const bool is_pair = frame_pointer.how == SavedHow::saved_at_offset &&
                       link.how == SavedHow::saved_at_offset &&
                       link.operand == i64{frame_pointer.operand} + 8;
  return is_pair ? FrameLink::record : FrameLink::clobbered;
}

FrameLink link_in_row(const FrameRow& row, unsigned machine) {
  if (row.signal_frame) return FrameLink::signal;
  if (row.registers[row.return_register].how == SavedHow::undefined) return FrameLink::outermost;
  if (machine == EM_AARCH64) return arm64_link(row);
  return x86_link(row, machine == EM_386 ? X86Frames{5, 4, 4} : X86Frames{6, 7, 8});
}

/// Whether an x86-64 function has pushed one word, and its rules do not say what.
bool has_pushed_unsaid_word(const FrameRow& row) {
  return row.cfa_offset == 16 && std::ranges::count(row.registers, SavedHow::saved_at_offset,
                                                    &FrameRow::Register::how) == 1;
}

}  // namespace

FunctionMap::FunctionMap(const UnwindTable& table, std::string_view binary_name) : table_(table) {
  constexpr size_t kMostFunctions = size_t{1} << 24;
  constexpr size_t kLongestBinaryName = 200;
  const std::span<const FrameTable::Function> all = table.eh_frame().functions();
  std::vector<Symbol> symbols;
  symbols.reserve(all.size() + SymbolTable::kPadding);
  functions_.reserve(all.size());
  for (const FrameTable::Function& function : all.first(std::min(all.size(), kMostFunctions))) {
    const auto start = table.offset_of(function.start);
    if (!start || (!symbols.empty() && raw(*start) <= symbols.back().start)) continue;
    symbols.push_back({raw(*start), function.size});
    functions_.push_back(static_cast<u32>(&function - all.data()));
  }
  summaries_ = decltype(summaries_)(symbols.size());
  if (!symbols.empty()) {
    blocks_start_ = FileOffset{symbols.front().start};
    blocks_ = decltype(blocks_)(
        std::min(kMostLinkBlocks, (symbols.back().start - symbols.front().start) / kLinkBlockSize));
  }
  ranges_ = std::make_unique<SymbolTable>(
      std::move(symbols),
      SymbolTable::Numbered{std::string(binary_name.substr(0, kLongestBinaryName)) + "+0x"});
}

FunctionMap::Summary FunctionMap::summarise(SymbolIndex index) const {
  // OCaml makes frame records, but describes only the stack pointer.
  constexpr std::string_view kPushAndMove = "\x55\x48\x89\xe5";
  const FrameTable& frames = table_.eh_frame();
  Summary summary;
  std::optional<i32> entry_offset;
  bool has_frame = false;
  bool returns = false;
  bool has_unsaid_record = false;
  const bool is_sound = frames.for_each_row(
      frames.functions()[functions_[raw(index)]], [&](u32 distance, const FrameRow& row) {
        if (!entry_offset) entry_offset = row.cfa_offset;
        const bool is_bare = row.cfa_offset == *entry_offset;
        has_frame = has_frame || !is_bare;
        returns = returns || (has_frame && is_bare);
        if (distance == 1 && frames.machine() == EM_X86_64 && has_pushed_unsaid_word(row))
          has_unsaid_record =
              table_.code(FileOffset{(*ranges_)[index].start}, kPushAndMove.size()) == kPushAndMove;
        const FrameLink link =
            has_unsaid_record && !is_bare ? FrameLink::record : link_in_row(row, frames.machine());
        if (summary.changes.empty() || summary.changes.back().link != link)
          summary.changes.push_back({distance, link});
      });
  if (!is_sound) return {};
  summary.never_returns = has_frame && !returns;
  // A function that makes a record has no other use for the register before or after that.
  if (std::ranges::count(summary.changes, FrameLink::record, &Summary::Change::link) > 0) {
    for (Summary::Change& change : summary.changes) {
      if (change.link == FrameLink::clobbered) change.link = FrameLink::untouched;
    }
  }
  return summary;
}

void FunctionMap::fill_blocks(SymbolIndex index, const Summary& summary) const {
  if (raw(index) + 1 == ranges_->size()) return;
  const Symbol& range = (*ranges_)[index];
  const u64 start = FileOffset{range.start} - blocks_start_;
  // Where ranges overlap, the later one holds.
  const u64 size =
      std::min<u64>(range.size, (*ranges_)[SymbolIndex{raw(index) + 1}].start - range.start);
  for (auto change = summary.changes.begin(); change != summary.changes.end(); ++change) {
    const u64 end =
        change + 1 != summary.changes.end() ? std::min<u64>(change[1].distance, size) : size;
    const u64 end_block = std::min<u64>((start + end) / kLinkBlockSize, blocks_.size());
    for (u64 block = round_up(start + change->distance, kLinkBlockSize) / kLinkBlockSize;
         block < end_block; ++block)
      blocks_[block].store(change->link, std::memory_order_relaxed);
  }
}

const FunctionMap::Summary& FunctionMap::summary_of(SymbolIndex index) const {
  if (const Summary* known = summaries_[raw(index)].load(std::memory_order_acquire)) return *known;
  Summary summary = summarise(index);
  if (shows_links()) fill_blocks(index, summary);
  const std::scoped_lock lock(storage_mutex_);
  const Summary& stored = storage_.emplace_back(std::move(summary));
  summaries_[raw(index)].store(&stored, std::memory_order_release);
  return stored;
}

bool FunctionMap::shows_links() const {
  const unsigned machine = table_.eh_frame().machine();
  return machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
}

FrameLink FunctionMap::link_in_stubs() const {
  return table_.eh_frame().machine() == EM_AARCH64 ? FrameLink::link_register
                                                   : FrameLink::untouched;
}

FrameLink FunctionMap::link_at(FileOffset offset) const {
  if (const u64 block = (offset - blocks_start_) / kLinkBlockSize; block < blocks_.size()) {
    const FrameLink link = blocks_[block].load(std::memory_order_relaxed);
    if (link != FrameLink::unknown) [[likely]] {
      return link;
    }
  }
  const SymbolIndex index = ranges_->find(raw(offset));
  if (index == SymbolIndex::none || !shows_links()) return FrameLink::unknown;
  const std::vector<Summary::Change>& changes = summary_of(index).changes;
  const auto after = std::ranges::upper_bound(changes, raw(offset) - (*ranges_)[index].start, {},
                                              &Summary::Change::distance);
  return after == changes.begin() ? FrameLink::unknown : std::prev(after)->link;
}

bool FunctionMap::never_returns(FileOffset offset) const {
  const SymbolIndex index = ranges_->find(raw(offset));
  return index != SymbolIndex::none && summary_of(index).never_returns;
}

}  // namespace reperf
