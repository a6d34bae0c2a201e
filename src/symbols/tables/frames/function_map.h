#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>
#include "symbols/tables/frames/frame_table.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

class UnwindTable;

/// How the code at some address is linked to its caller, for a walk along frame pointers. A frame
/// record is the pair of the caller's frame pointer and the return address.
enum class FrameLink : u8 {
  /// The table says nothing about it.
  unknown,
  /// The frame pointer points to its frame record.
  record,
  /// The frame pointer is still its caller's, so a walk skips that caller.
  untouched,
  /// The same, and the return address is in arm64's link register.
  link_register,
  /// The frame pointer's register holds something else.
  clobbered,
  /// It returns from a signal handler. A walk skips the function that was interrupted.
  signal,
  /// A function's first byte, which was put on the stack as a return address, as makecontext does.
  planted,
  /// It has no caller.
  outermost,
};

/// A binary's functions as .eh_frame has them, which stripping leaves in place. Any thread may use
/// it.
///
/// .debug_frame is left out, since Go's says nothing of the frame pointers that Go keeps.
class FunctionMap {
 public:
  /// The table must outlive it.
  FunctionMap(const UnwindTable& table, std::string_view binary_name);

  /// By file offset. Each is named "BINARY+0xSTART".
  [[nodiscard]] const SymbolTable& ranges() const { return *ranges_; }

  /// True on x86 and arm64. No rule shows s390's back chain, so there all links are unknown.
  [[nodiscard]] bool shows_links() const;
  /// For PLT stubs, which often have no entry.
  [[nodiscard]] FrameLink link_in_stubs() const;
  [[nodiscard]] FrameLink link_at(FileOffset offset) const;
  /// Whether the function there makes a frame, and nowhere takes it down.
  [[nodiscard]] bool never_returns(FileOffset offset) const;

 private:
  /// What a function's rows come to. It is worked out on first use.
  struct Summary {
    struct Change {
      /// From the function's start.
      u32 distance;
      FrameLink link;
    };
    std::vector<Change> changes;
    bool never_returns = false;
  };

  [[nodiscard]] const Summary& summary_of(SymbolIndex index) const;
  [[nodiscard]] Summary summarise(SymbolIndex index) const;
  void fill_blocks(SymbolIndex index, const Summary& summary) const;

  const UnwindTable& table_;
  std::unique_ptr<const SymbolTable> ranges_;
  /// For each range: its function in the table, and its summary.
  std::vector<u32> functions_;
  LazyZeros<std::atomic<const Summary*>> summaries_;
  mutable std::mutex storage_mutex_;
  mutable std::deque<Summary> storage_;
  /// For each 16 bytes of code, the link if it is known and holds for them all. That spares most
  /// lookups their four waits for memory.
  LazyZeros<std::atomic<FrameLink>> blocks_;
  FileOffset blocks_start_{};
};

}  // namespace reperf
