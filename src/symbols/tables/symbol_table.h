#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <functional>
#include "base/bytes.h"

namespace reperf {

enum class SymbolIndex : u32 { none = ~u32{0} };

struct Symbol {
  /// A file offset in a binary; an address in the kernel and its modules.
  u64 start = 0;
  u32 size = 0;
  /// Where the name starts in the table's strings.
  u32 name = 0;
};

/// The symbols of one binary, sorted by start, and no two with the same start. Any thread may use
/// it.
///
/// A "place" is a position in the terms of Symbol::start. To find one, the span of all symbols is
/// cut into about one equal bucket for each symbol, so the binary search covers only one bucket.
class SymbolTable {
 public:
  SymbolTable(std::vector<Symbol> symbols, std::string strings);

  [[nodiscard]] size_t size() const { return symbols_.size(); }
  const Symbol& operator[](SymbolIndex index) const { return symbols_[raw(index)]; }

  /// Whether a place lies between the start of the first symbol and the end of the last.
  [[nodiscard]] bool spans(u64 place) const { return place - first_ < extent_; }

  [[nodiscard]] SymbolIndex find(u64 place) const {
    if (!spans(place)) return SymbolIndex::none;
    const u32* bucket = bucket_of(place);
    // A binary search without branches, since the processor could not predict them.
    size_t end = bucket[0];
    for (size_t count = bucket[1] - end; count > 0; count /= 2)
      end += (count + 1) / 2 & -static_cast<size_t>(symbols_[end + count / 2].start <= place);
    // A short symbol inside a long one must not hide the rest of the long one.
    constexpr size_t kDeepestNesting = 4;
    for (size_t index = end; index > 0 && end - index < kDeepestNesting; --index) {
      const Symbol& symbol = symbols_[index - 1];
      if (place - symbol.start < symbol.size) return SymbolIndex{static_cast<u32>(index - 1)};
    }
    return SymbolIndex::none;
  }

  /// The two steps of `find` that wait for memory, for a caller with many places to find.
  void prefetch_index(u64 place) const {
    if (spans(place)) __builtin_prefetch(bucket_of(place));
  }
  void prefetch_symbols(u64 place) const {
    if (spans(place)) __builtin_prefetch(symbols_.data() + *bucket_of(place));
  }

  /// The mangled name, as the binary has it.
  [[nodiscard]] const char* linkage_name(SymbolIndex index) const {
    return strings_.c_str() + (*this)[index].name;
  }

  /// The name for people: demangled on first use, and safe to print.
  [[nodiscard]] std::string_view name(SymbolIndex index) const {
    const std::string* known = shown_names_[raw(index)].load(std::memory_order_acquire);
    return known != nullptr ? *known : make_name(index);
  }

  /// Makes `name` leave names mangled. Call it before any is asked for.
  void keep_mangled() const { keeps_mangled_ = true; }

  /// A form for this machine's own cache; `decode` throws Malformed for anything else.
  void encode(ByteWriter& out) const;
  static std::shared_ptr<const SymbolTable> decode(ByteCursor& in);

 private:
  [[nodiscard]] const u32* bucket_of(u64 place) const {
    return &buckets_[(place - first_) >> bucket_shift_];
  }
  const std::string& make_name(SymbolIndex index) const;

  std::vector<Symbol> symbols_;
  std::string strings_;
  u64 first_ = 0;
  u64 extent_ = 0;
  /// For each bucket, the number of symbols that start before it.
  std::vector<u32> buckets_;
  unsigned bucket_shift_ = 0;

  mutable std::atomic<bool> keeps_mangled_ = false;
  mutable std::vector<std::atomic<const std::string*>> shown_names_;
  mutable std::mutex storage_mutex_;
  mutable std::deque<std::string> storage_;
};

/// From least to most preferred as the name of an address.
enum class Binding : u8 { weak, local, global };

/// Ranks the aliases of one address. The greatest is usually the public name: it has the fewest
/// leading underscores, and then the most letters.
inline std::pair<size_t, size_t> name_preference(std::string_view name) {
  return {~name.find_first_not_of('_'), name.size()};
}

/// Collects symbols in any order, and settles missing sizes and aliases.
class SymbolTableBuilder {
 public:
  /// Where the next name or block of names will start.
  [[nodiscard]] u32 next_name() const { return static_cast<u32>(strings_.size()); }
  /// Adds a block of NUL-separated names.
  void add_strings(std::string strings);
  u32 add_name(std::string_view name);

  void reserve(size_t more) { candidates_.reserve(candidates_.size() + more); }

  /// A symbol of size 0 reaches to the next one, but at most `room` bytes.
  void add(u64 start, u64 size, u64 room, u32 name, Binding binding);

  /// Gives the size of a symbol that has none, which is at most `room`.
  using Measure = std::function<u64(u64 start, u64 room)>;
  /// `last_room` bounds the last symbol further, if it has no size.
  std::shared_ptr<const SymbolTable> finish(u64 last_room = ~u64{0}, const Measure& measure = {});

 private:
  struct Candidate {
    Symbol symbol;
    u32 sequence;
    Binding binding;
    bool sized;
  };

  [[nodiscard]] bool is_better(const Candidate& challenger, const Candidate& holder) const;

  std::vector<Candidate> candidates_;
  std::string strings_;
};

}  // namespace reperf
