#include "symbols/tables/symbol_table.h"

#include <cassert>
#include <limits>
#include <numeric>

#include <utility>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/sorting.h"
#include "symbols/tables/demangle.h"

namespace reperf {
namespace {

constexpr u64 kMaxU32 = std::numeric_limits<u32>::max();

u32 clamp_size(u64 size) { return static_cast<u32>(std::min(size, kMaxU32)); }

}  // namespace

SymbolTable::SymbolTable(std::vector<Symbol> symbols, std::string strings)
    : symbols_(std::move(symbols)),
      own_strings_(std::move(strings)),
      shown_names_(symbols_.size() + 1) {
  assert(std::ranges::adjacent_find(symbols_, std::greater_equal(), &Symbol::start) ==
         symbols_.end());
  if (!symbols_.empty()) first_ = symbols_.front().start;
  for (const Symbol& symbol : symbols_) {
    has_nesting_ = has_nesting_ || symbol.start - first_ < extent_;
    extent_ = std::max(extent_, symbol.start - first_ + std::min<u64>(symbol.size, ~symbol.start));
  }
  const u64 last_start = symbols_.empty() ? 0 : symbols_.back().start - first_;
  while ((std::max(extent_, last_start) >> bucket_shift_) > 3 * symbols_.size()) ++bucket_shift_;
  buckets_.resize((std::max(extent_, last_start) >> bucket_shift_) + 2);
  for (const Symbol& symbol : symbols_) ++buckets_[((symbol.start - first_) >> bucket_shift_) + 1];
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
  symbols_.reserve(symbols_.size() + kPadding);
  symbols_.insert(symbols_.end(), kPadding, {.start = ~u64{0}});
}

SymbolTable::SymbolTable(std::vector<Symbol> symbols, Numbered naming)
    : SymbolTable(std::move(symbols), std::move(naming.prefix)) {
  is_numbered_ = true;
}

SymbolTable::SymbolTable(std::vector<Symbol> symbols, std::string_view strings,
                         std::shared_ptr<const void> owner)
    : SymbolTable(std::move(symbols), std::string()) {
  strings_owner_ = std::move(owner);
  strings_ = strings;
}

size_t SymbolTable::search_bucket(u64 place) const {
  const u32* bucket = bucket_of(place);
  size_t end = bucket[0];
  for (size_t count = bucket[1] - end; count > 0; count /= 2)
    end += (count + 1) / 2 & -static_cast<size_t>(symbols_[end + count / 2].start <= place);
  return end;
}

SymbolIndex SymbolTable::find_outer(u64 place, size_t end) const {
  constexpr size_t kDeepestNesting = 4;
  for (size_t index = end - 1; index > 0 && end - index < kDeepestNesting; --index) {
    const Symbol& symbol = symbols_[index - 1];
    if (place - symbol.start < symbol.size) return SymbolIndex{static_cast<u32>(index - 1)};
  }
  return SymbolIndex::none;
}

std::string SymbolTable::spell(SymbolIndex index) const {
  if (is_numbered_) return formatted("{}{:x}", strings_, (*this)[index].start);
  constexpr std::string_view kStubSuffix = "@plt";
  const std::string_view linkage = linkage_name(index);
  std::string name = keeps_mangled_ ? std::string(linkage) : demangle(linkage.data());
  if (linkage.ends_with(kStubSuffix) && !name.ends_with(kStubSuffix)) name += kStubSuffix;
  return name;
}

const char* SymbolTable::make_name(SymbolIndex index) const {
  const std::string name = printable(spell(index));
  const auto length = clamp_size(name.size());
  // The rest of its last block is its own too, since another thread may be storing the next name.
  const size_t size = sizeof length + round_up(size_t{length} + 1, kNameSlack);
  const std::scoped_lock lock(storage_mutex_);
  if (room_.size() < size) {
    // Most binaries have few names to show, and some have very many.
    const size_t usual = kKiB << std::min<size_t>(storage_.size(), 6);
    room_ = storage_.emplace_back(std::max(usual, size));
  }
  char* const stored = std::exchange(room_, room_.subspan(size)).data();
  std::memcpy(stored, &length, sizeof length);
  name.copy(stored + sizeof length, length);
  shown_names_[raw(index)].store(stored, std::memory_order_release);
  return stored;
}

void SymbolTable::encode(ByteWriter& out) const {
  out.write_all(u64{size() * sizeof(Symbol)}, u64{strings_.size()});
  out.append({reinterpret_cast<const char*>(symbols_.data()), size() * sizeof(Symbol)});
  out.append(strings_);
}

std::shared_ptr<const SymbolTable> SymbolTable::decode(ByteCursor& in,
                                                       const std::shared_ptr<const void>& owner) {
  const auto symbol_bytes = in.read<u64>();
  const auto string_bytes = in.read<u64>();
  const Bytes stored = in.take(symbol_bytes);
  std::vector<Symbol> symbols;
  symbols.reserve(stored.size() / sizeof(Symbol) + kPadding);
  symbols.resize(stored.size() / sizeof(Symbol));
  std::copy_n(stored.begin(), symbols.size() * sizeof(Symbol),
              reinterpret_cast<char*>(symbols.data()));
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (symbols[i].name >= string_bytes || (i > 0 && symbols[i].start <= symbols[i - 1].start)) {
      throw Malformed("a stored symbol table is inconsistent");
    }
  }
  const std::string_view strings = as_text(in.take(string_bytes));
  return owner && strings.ends_with('\0')
             ? std::make_shared<SymbolTable>(std::move(symbols), strings, owner)
             : std::make_shared<SymbolTable>(std::move(symbols), std::string(strings));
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
  candidates_.push_back({{start, clamp_size(size != 0 ? size : room), name}, binding, size != 0});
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
  sort_by_number(candidates_, [](const Candidate& each) { return each.symbol.start; });
  std::vector<Symbol> symbols;
  symbols.reserve(candidates_.size() + SymbolTable::kPadding);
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
  strings_.shrink_to_fit();
  return std::make_shared<SymbolTable>(std::move(symbols), std::move(strings_));
}

}  // namespace reperf
