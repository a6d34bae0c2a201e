#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <functional>
#include "base/bytes.h"
#include "base/lazy_zeros.h"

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
/// cut into about two equal buckets for each symbol, so that nearly every search has three steps at
/// most.
class SymbolTable {
 public:
  /// It adds so many entries to its symbols, for which a caller may have left room.
  static constexpr size_t kPadding = 3;

  SymbolTable(std::vector<Symbol> symbols, std::string strings);
  /// For symbols that are named by a prefix and their start, in hexadecimal.
  struct Numbered {
    std::string prefix;
  };
  SymbolTable(std::vector<Symbol> symbols, Numbered naming);
  /// For strings that `owner` keeps alive. The last ends in a NUL.
  SymbolTable(std::vector<Symbol> symbols, std::string_view strings,
              std::shared_ptr<const void> owner);

  [[nodiscard]] size_t size() const { return symbols_.size() - kPadding; }
  const Symbol& operator[](SymbolIndex index) const { return symbols_[raw(index)]; }

  /// Whether a place lies between the start of the first symbol and the end of the last.
  [[nodiscard]] bool spans(u64 place) const { return place - first_ < extent_; }

  [[nodiscard, gnu::always_inline]] SymbolIndex find(u64 place) const {
    if (!spans(place)) return SymbolIndex::none;
    const SymbolIndex last = last_starting_by(place);
    if (place - (*this)[last].start < (*this)[last].size) return last;
    return has_nesting_ ? find_outer(place, raw(last) + 1) : SymbolIndex::none;
  }

  /// The last symbol that starts at or before a place. The first, if the table does not span that.
  [[nodiscard, gnu::always_inline]] SymbolIndex last_starting_by(u64 place) const {
    if (!spans(place)) return {};
    // Without branches, since the processor could not predict them.
    const Symbol* const symbols = symbols_.data();
    const size_t first = *bucket_of(place);
    size_t end = first + static_cast<size_t>(symbols[first].start <= place) +
                 static_cast<size_t>(symbols[first + 1].start <= place) +
                 static_cast<size_t>(symbols[first + 2].start <= place);
    if (end == first + kPadding) [[unlikely]]
      end = search_bucket(place);
    return SymbolIndex{static_cast<u32>(end - 1)};
  }

  /// The two steps of `find` that wait for memory, for a caller with many places to find.
  [[gnu::always_inline]] void prefetch_index(u64 place) const {
    if (spans(place)) __builtin_prefetch(bucket_of(place));
  }
  [[gnu::always_inline]] void prefetch_symbols(u64 place) const {
    if (spans(place)) __builtin_prefetch(symbols_.data() + *bucket_of(place));
  }

  /// The mangled name, as the binary has it.
  [[nodiscard]] const char* linkage_name(SymbolIndex index) const {
    return is_numbered_ ? name(index).data() : strings_.data() + (*this)[index].name;
  }

  /// A `name` may be copied in whole blocks of this size, though the last reaches beyond its end.
  static constexpr size_t kNameSlack = 32;

  /// The name for people: demangled on first use, and safe to print.
  [[nodiscard, gnu::always_inline]] std::string_view name(SymbolIndex index) const {
    const char* known = shown_names_[raw(index)].load(std::memory_order_acquire);
    if (known == nullptr) [[unlikely]]
      known = make_name(index);
    return {known + sizeof(u32), load<u32>(known, ByteOrder::native)};
  }
  /// The two steps of that.
  [[gnu::always_inline]] void prefetch_name_index(SymbolIndex index) const {
    __builtin_prefetch(&shown_names_[raw(index)]);
  }
  [[gnu::always_inline]] void prefetch_name(SymbolIndex index) const {
    __builtin_prefetch(shown_names_[raw(index)].load(std::memory_order_relaxed));
  }

  /// Makes `name` leave names mangled. Call it before any is asked for.
  void keep_mangled() const { keeps_mangled_ = true; }

  /// A form for this machine's own cache; `decode` throws Malformed for anything else. If an owner
  /// keeps the bytes alive, the names stay there.
  void encode(ByteWriter& out) const;
  static std::shared_ptr<const SymbolTable> decode(
      ByteCursor& in, const std::shared_ptr<const void>& owner = nullptr);

 private:
  [[nodiscard]] const u32* bucket_of(u64 place) const {
    return &buckets_[(place - first_) >> bucket_shift_];
  }
  /// The number of symbols that start at or before the place.
  [[nodiscard]] size_t search_bucket(u64 place) const;
  /// A short symbol inside a long one must not hide the rest of the long one.
  [[nodiscard]] SymbolIndex find_outer(u64 place, size_t end) const;
  [[nodiscard]] std::string spell(SymbolIndex index) const;
  const char* make_name(SymbolIndex index) const;

  /// With the padding, which starts beyond all places.
  std::vector<Symbol> symbols_;
  std::string own_strings_;
  std::shared_ptr<const void> strings_owner_;
  std::string_view strings_ = own_strings_;
  u64 first_ = 0;
  u64 extent_ = 0;
  /// For each bucket, the number of symbols that start before it.
  std::vector<u32> buckets_;
  unsigned bucket_shift_ = 0;
  bool has_nesting_ = false;
  /// `strings_` is then the prefix.
  bool is_numbered_ = false;

  mutable std::atomic<bool> keeps_mangled_ = false;
  /// Each points to a length and the text after it, with a NUL, in `storage_`.
  LazyZeros<std::atomic<const char*>> shown_names_;
  mutable std::mutex storage_mutex_;
  mutable std::vector<std::vector<char>> storage_;
  /// What is unused of the last of those.
  mutable std::span<char> room_;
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
    Binding binding;
    bool sized;
  };

  [[nodiscard]] bool is_better(const Candidate& challenger, const Candidate& holder) const;

  std::vector<Candidate> candidates_;
  std::string strings_;
};

}  // namespace reperf
