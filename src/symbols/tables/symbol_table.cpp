#include "symbols/tables/symbol_table.h"

#include <cassert>
#include <limits>
#include <numeric>
#include <tuple>

#include <utility>
#include "base/text.h"
#include "symbols/tables/demangle.h"

namespace reperf {
namespace {

constexpr u64 kMaxU32 = std::numeric_limits<u32>::max();

u32 clamp_size(u64 size) { return static_cast<u32>(std::min(size, kMaxU32)); }

}  // namespace

SymbolTable::SymbolTable(std::vector<Symbol> symbols, std::string strings)
    : symbols_(std::move(symbols)), strings_(std::move(strings)), shown_names_(symbols_.size()) {
  assert(std::ranges::adjacent_find(symbols_, std::greater_equal(), &Symbol::start) ==
         symbols_.end());
  if (symbols_.empty()) return;
  first_ = symbols_.front().start;
  for (const Symbol& symbol : symbols_) {
    const u64 start = symbol.start - first_;
    extent_ = std::max(extent_, start + std::min<u64>(symbol.size, ~start));
  }
  while ((extent_ >> bucket_shift_) > symbols_.size()) ++bucket_shift_;
  buckets_.resize((extent_ >> bucket_shift_) + 2);
  for (const Symbol& symbol : symbols_) ++buckets_[((symbol.start - first_) >> bucket_shift_) + 1];
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
}

const std::string& SymbolTable::make_name(SymbolIndex index) const {
  constexpr std::string_view kStubSuffix = "@plt";
  const std::string_view linkage = linkage_name(index);
  std::string name = keeps_mangled_ ? std::string(linkage) : demangle(linkage.data());
  if (linkage.ends_with(kStubSuffix) && !name.ends_with(kStubSuffix)) name += kStubSuffix;
  name = printable(name);

  const std::scoped_lock lock(storage_mutex_);
  const std::string& stored = storage_.emplace_back(std::move(name));
  shown_names_[raw(index)].store(&stored, std::memory_order_release);
  return stored;
}

void SymbolTable::encode(ByteWriter& out) const {
  out.write_all(u64{symbols_.size() * sizeof(Symbol)}, u64{strings_.size()});
  out.append({reinterpret_cast<const char*>(symbols_.data()), symbols_.size() * sizeof(Symbol)});
  out.append(strings_);
}

std::shared_ptr<const SymbolTable> SymbolTable::decode(ByteCursor& in) {
  const auto symbol_bytes = in.read<u64>();
  const auto string_bytes = in.read<u64>();
  const Bytes stored = in.take(symbol_bytes);
  std::vector<Symbol> symbols(stored.size() / sizeof(Symbol));
  std::copy_n(stored.begin(), symbols.size() * sizeof(Symbol),
              reinterpret_cast<char*>(symbols.data()));
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (symbols[i].name > string_bytes || (i > 0 && symbols[i].start <= symbols[i - 1].start)) {
      throw Malformed("a stored symbol table is inconsistent");
    }
  }
  return std::make_shared<SymbolTable>(std::move(symbols),
                                       std::string(as_text(in.take(string_bytes))));
}

void SymbolTableBuilder::add_strings(std::string strings) {
  if (strings_.empty() && strings.ends_with('\0') && strings.size() < kMaxU32) {
    strings_ = std::move(strings);
  } else {
    add_name(strings);
  }
}

u32 SymbolTableBuilder::add_name(std::string_view name) {
  const size_t start = strings_.size();
  if (start + name.size() >= kMaxU32) throw Malformed("its symbol names exceed 4 GiB");
  strings_.append(name).push_back('\0');
  return static_cast<u32>(start);
}

void SymbolTableBuilder::add(u64 start, u64 size, u64 room, u32 name, Binding binding) {
  candidates_.push_back({{start, clamp_size(size != 0 ? size : room), name},
                         static_cast<u32>(candidates_.size()),
                         binding,
                         size != 0});
}

bool SymbolTableBuilder::is_better(const Candidate& challenger, const Candidate& holder) const {
  const auto standing = [](const Candidate& c) { return std::pair(c.sized, c.binding); };
  if (standing(challenger) != standing(holder)) return standing(challenger) > standing(holder);
  const auto spelling = [&](const Candidate& c) {
    return name_preference(demangle(strings_.c_str() + c.symbol.name));
  };
  return spelling(challenger) > spelling(holder);
}

std::shared_ptr<const SymbolTable> SymbolTableBuilder::finish(u64 last_room,
                                                              const Measure& measure) {
  const auto in_order = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.symbol.start, a.sequence) < std::tie(b.symbol.start, b.sequence);
  };
  if (!std::is_sorted(candidates_.begin(), candidates_.end(), in_order)) {
    std::sort(candidates_.begin(), candidates_.end(), in_order);
  }
  std::vector<Symbol> symbols;
  symbols.reserve(candidates_.size());
  for (auto first = candidates_.begin(); first != candidates_.end();) {
    const u64 start = first->symbol.start;
    const auto next = std::find_if(first, candidates_.end(),
                                   [&](const Candidate& c) { return c.symbol.start != start; });
    // Of several names without a size, as in kallsyms, perf shows the last; so do we.
    Candidate& last = *(next - 1);
    const u64 room = next != candidates_.end() ? next->symbol.start - start : last_room;
    const bool is_guessed = !std::exchange(last.sized, true);
    if (is_guessed) last.symbol.size = std::min(last.symbol.size, clamp_size(room));
    auto best = first;
    for (auto alias = first + 1; alias != next; ++alias) {
      if ((alias->sized || best->sized) && is_better(*alias, *best)) best = alias;
    }
    if (measure && is_guessed && &*best == &last)
      last.symbol.size = clamp_size(measure(start, last.symbol.size));
    symbols.push_back(best->symbol);
    first = next;
  }
  candidates_ = {};
  return std::make_shared<SymbolTable>(std::move(symbols), std::move(strings_));
}

}  // namespace reperf
