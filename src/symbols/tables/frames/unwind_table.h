#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include "base/lazy_zeros.h"
#include "base/threads/once.h"
#include "symbols/tables/elf/load_segments.h"
#include "symbols/tables/frames/frame_table.h"

namespace reperf {

class FunctionMap;

/// A binary's rules from .eh_frame and .debug_frame, worked out as they are asked for. Any thread
/// may use it, but `find` is slow for a new offset, so callers keep what they have found.
class UnwindTable {
 public:
  using Lookup = std::function<std::optional<UnwindRule>(FileOffset)>;

  /// Either may give null.
  using Opener = std::function<std::unique_ptr<ElfFile>()>;

  /// `reopen` serves if descriptors are too scarce to keep the binary's. `open_debug_file` is
  /// called only if the binary itself lacks some rule.
  UnwindTable(ElfFile binary, Opener reopen, Opener open_debug_file);
  /// For code that has no ELF file. Several threads may call `lookup` at once.
  explicit UnwindTable(Lookup lookup);
  ~UnwindTable();

  /// Saves memory where it can, at the cost of a read for each function. Call it before any other.
  void leave_section_in_file();

  /// Null if there is none. Equal rules are one object, which lasts as long as the table.
  [[nodiscard]] const UnwindRule* find(FileOffset offset) const;
  /// The binary's own bytes; empty unless it holds them all.
  [[nodiscard]] std::string code(FileOffset offset, size_t size) const;
  /// Nothing for an offset that is not loaded, and for code that has no ELF file.
  [[nodiscard]] std::optional<ElfAddress> address_of(FileOffset offset) const;
  [[nodiscard]] std::optional<FileOffset> offset_of(ElfAddress address) const;
  [[nodiscard]] const FrameTable& eh_frame() const { return eh_frame_; }
  /// It is made on first use, with names after the binary's.
  [[nodiscard]] const FunctionMap& function_map(std::string_view binary_name) const;

 private:
  struct RuleHash {
    size_t operator()(const UnwindRule& rule) const;
  };

  /// The one object for such rules, and its number; 0 if there are too many for that.
  std::pair<const UnwindRule*, u16> intern(UnwindRule rule) const;
  /// Null for code that has no ELF file, or no longer has.
  [[nodiscard]] std::shared_ptr<const ElfFile> file() const;
  [[nodiscard]] std::optional<UnwindRule> find_in_sections(FileOffset offset) const;

  std::shared_ptr<const ElfFile> binary_;
  std::vector<LoadSegment> segments_;
  Opener reopen_;
  Opener open_debug_file_;
  Lookup lookup_;
  FrameTable eh_frame_;
  mutable Once loading_debug_frame_;
  mutable FrameTable debug_frame_{FrameSection{}};
  mutable Once making_function_map_;
  mutable std::unique_ptr<const FunctionMap> function_map_;
  /// A direct-mapped cache, so that workers need not each work out the same rules. An entry holds
  /// an offset above the number of its rule, from 1.
  mutable Once making_cache_;
  mutable LazyZeros<std::atomic<u64>> found_;
  mutable LazyZeros<std::atomic<const UnwindRule*>> numbered_rules_;
  /// Another, from a rule's hash to its number.
  mutable LazyZeros<std::atomic<u16>> numbers_by_hash_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<UnwindRule, size_t, RuleHash> rules_;
};

}  // namespace reperf
