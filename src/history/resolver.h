#pragma once

#include "format/records/samples/sample.h"
#include "history/binaries/binary_catalog.h"
#include "history/task_history.h"
#include "symbols/functions.h"

namespace reperf {

/// An address, and what was there.
struct Frame {
  Address address{};
  /// Never null: unmapped addresses lie in a binary called [unknown].
  const Binary* binary = nullptr;
  /// The offset in the binary; the address itself where there is no file.
  u64 offset = 0;
  /// Null if the address has no name.
  const SymbolTable* table = nullptr;
  SymbolIndex symbol = SymbolIndex::none;
  u32 symbol_offset = 0;
  /// The address is where a call returns to, so the call itself is just before it.
  bool after_call = false;
  /// It was found from a copy of the stack.
  bool unwound = false;
  /// Its address was in the link register, so it is the caller of the frame before.
  bool in_link_register = false;

  /// Copies member by member, since a wide load of a frame just made would wait for its stores.
  [[gnu::always_inline]] void assign(const Frame& other) {
    address = other.address;
    binary = other.binary;
    offset = other.offset;
    table = other.table;
    symbol = other.symbol;
    symbol_offset = other.symbol_offset;
    after_call = other.after_call;
    unwound = other.unwound;
    in_link_register = other.in_link_register;
  }

  [[nodiscard]] bool named() const { return table != nullptr; }
  [[nodiscard]] std::string_view name() const { return table->name(symbol); }
  /// An offset within the instruction that was running: for a caller, the call.
  [[nodiscard]] u64 code_offset() const { return offset - (after_call ? 1 : 0); }
};

/// What `name_frame` finds. It is small enough to be returned in registers.
struct FrameName {
  const SymbolTable* table = nullptr;
  SymbolIndex symbol = SymbolIndex::none;
  u32 symbol_offset = 0;
};
FrameName find_name(const Binary& binary, u64 offset, bool after_call);

/// Finds its symbol, which may load those of its binary.
[[gnu::always_inline]] inline void name_frame(Frame& frame) {
  const FrameName found = find_name(*frame.binary, frame.offset, frame.after_call);
  frame.table = found.table;
  frame.symbol = found.symbol;
  frame.symbol_offset = found.symbol_offset;
}

enum class Naming : u8 {
  /// No symbols are loaded.
  none,
  /// Frames in user binaries are named only by `Resolver::name`.
  on_request,
  at_once,
};

/// Turns samples into frames. It remembers recent threads and their last regions, so each worker
/// has its own, until the history changes.
class Resolver {
 public:
  /// `threads`, a power of two, is how many it remembers.
  Resolver(const TaskHistory& history, const BinaryCatalog& binaries, Naming naming,
           size_t threads = 64)
      : history_(history),
        binaries_(binaries),
        naming_(naming),
        recent_(threads),
        thread_mask_(threads - 1) {}
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver() = default;

  /// Selects the thread and the moment for the calls that follow. The view lasts until the next
  /// call.
  [[gnu::always_inline]] const TaskView& enter(Pid pid, Tid tid, RecordTime moment) {
    moment_ = moment;
    // Merged streams alternate between the threads that run at once, in no predictable way.
    thread_ = &recent_[static_cast<u32>(raw(tid)) & thread_mask_];
    const TaskView& view = thread_->view;
    if (view.tid != tid || view.pid != pid || !view.valid.contains(moment)) [[unlikely]]
      look_up_thread(pid, tid);
    return view;
  }

  /// Nearly every address is in the same file as the one before, and this much is worth inlining.
  [[gnu::always_inline]] Frame resolve(CpuMode mode, Address address) {
    const Region* const last = mode == CpuMode::user     ? thread_->user_region
                               : mode == CpuMode::kernel ? thread_->kernel_region
                                                         : nullptr;
    // A frame is made only at the end, since a copy of one would wait for its stores.
    const Binary* binary = nullptr;
    u64 offset = 0;
    FrameName name;
    if (last != nullptr && holds_code(*last, address) &&
        (mode != CpuMode::user || !task().may_have_jit_code_in(last))) [[likely]] {
      binary = last->binary;
      offset = address - last->start + last->offset;
      if (mode == CpuMode::user ? naming_ == Naming::at_once : naming_ != Naming::none)
        name = find_name(*binary, offset, false);
    }
    if (binary == nullptr || (mode != CpuMode::user && name.table == nullptr)) {
      const Frame found = search(mode, address);
      binary = found.binary;
      offset = found.offset;
      name = {found.table, found.symbol, found.symbol_offset};
    }
    return {address, binary, offset, name.table, name.symbol, name.symbol_offset};
  }

  /// For a return address, which follows `callee` in its chain. The frame keeps that address and
  /// its offsets, but has the binary and symbol of the call before it.
  Frame resolve_caller(CpuMode mode, Address address, Address callee) {
    Frame frame = resolve(mode, Address{raw(address) - 1});
    make_caller(frame, mode, callee);
    return frame;
  }
  /// The second half of that, for the frame of the call's last byte.
  [[gnu::always_inline]] void make_caller(Frame& frame, CpuMode mode, Address callee) {
    frame.address = frame.address + 1;
    frame.after_call = true;
    ++frame.offset;
    if (frame.named() ? ++frame.symbol_offset >= (*frame.table)[frame.symbol].size
                      : naming_ == Naming::at_once &&
                            frame.binary->identity().kind != BinaryKind::unknown) [[unlikely]] {
      if (const auto exact = settle_at_border(frame.address, mode, callee)) frame.assign(*exact);
    }
  }

  /// The frame of a thread's user address if it lies in the same mapping as its last; good only for
  /// a hint.
  [[nodiscard, gnu::always_inline]] std::optional<Frame> guess(Tid tid, Address address) const {
    const Region* last = recent_[static_cast<u32>(raw(tid)) & thread_mask_].user_region;
    if (last == nullptr || !last->contains(address) || last->binary == nullptr) return std::nullopt;
    return Frame{address, last->binary, address - last->start + last->offset};
  }

  /// For an address that need not be where the sample itself was taken, such as a branch's target.
  Frame resolve_anywhere(CpuMode mode, Address address) {
    const Frame frame = resolve(mode, address);
    if (frame.binary->identity().kind != BinaryKind::unknown ||
        (mode != CpuMode::user && mode != CpuMode::kernel))
      return frame;
    const Frame other = resolve(mode == CpuMode::user ? CpuMode::kernel : CpuMode::user, address);
    return other.binary->identity().kind != BinaryKind::unknown ? other : frame;
  }

  /// For the address that a sample in this mode accessed. The frame has the variable there, or the
  /// function. Its binary is the program or library, even for .bss, or else
  /// stands for the mapping, as [heap] does.
  Frame resolve_data(CpuMode mode, Address address);

  [[gnu::always_inline]] void name(Frame& frame) const {
    if (naming_ == Naming::none || frame.named()) return;
    name_frame(frame);
  }

  [[nodiscard]] const TaskView& task() const { return thread_->view; }

 private:
  /// The loaded program or library that a region of a tree may be part of.
  struct Image {
    const RegionNode* tree = nullptr;
    const Region* of = nullptr;
    /// The mapping of its code; null if there is no such image.
    const Region* text = nullptr;
    u64 bias = 0;
  };

  /// User addresses in which nothing is mapped.
  struct Gap {
    Address start{};
    u64 size = 0;
  };
  struct Thread {
    TaskView view{.valid = {kEndOfTime, kEndOfTime}};
    /// Where its last addresses were.
    const Region* user_region = nullptr;
    const Region* kernel_region = nullptr;
    /// The last few that it was found to have. False frame pointers lead to the heap and the stack.
    std::array<Gap, 4> gaps{};
    u32 next_gap = 0;
  };

  [[nodiscard, gnu::always_inline]] bool holds_code(const Region& region, Address address) const {
    return region.contains(address) && region.mapped <= moment_ && region.binary != nullptr;
  }
  void look_up_thread(Pid pid, Tid tid);
  Image image_around(const Region* own, Address address);
  Frame search(CpuMode mode, Address address);
  const Region* find_user_region(Address address);
  [[nodiscard]] Frame frame_in(const Binary& binary, Address address, u64 offset) const;

  /// For a return address that lies beyond any function that could hold the call: its own frame, if
  /// it follows no call. It may be planted, or be where the kernel was interrupted.
  std::optional<Frame> settle_at_border(Address address, CpuMode mode, Address callee);

  /// A recorder may give the kernel all addresses above its start; its symbols show where it ends.
  [[nodiscard]] bool lies_beyond_kernel(const Frame& frame) const;

  const TaskHistory& history_;
  const BinaryCatalog& binaries_;
  Naming naming_;
  RecordTime moment_;
  /// By the low bits of their ids.
  std::vector<Thread> recent_;
  size_t thread_mask_;
  Thread* thread_ = recent_.data();
  /// A cache, which is empty until data is named.
  std::vector<Image> images_;
};

}  // namespace reperf
