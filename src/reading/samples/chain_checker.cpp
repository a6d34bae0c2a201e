#include "reading/samples/chain_checker.h"

#include <algorithm>
#include <array>
#include "base/strings/text.h"

namespace reperf {
namespace {

bool is_unmapped(const Binary& binary) { return binary.identity().kind == BinaryKind::unknown; }

/// Without its version; empty if the frame has none.
std::string_view plain_symbol_name(const Frame& frame) {
  const LoadedSymbols& symbols = frame.binary->symbols();
  if (!symbols.table) return {};
  const u64 place = frame.offset + symbols.bias;
  const SymbolIndex index =
      frame.after_call ? find_caller(*symbols.table, place) : symbols.table->find(place);
  std::string_view name = index != SymbolIndex::none ? symbols.table->linkage_name(index) : "";
  return name.ends_with("@plt") ? name : take_until(name, '@');
}

/// The functions of glibc, musl and Bionic that call `main`, a thread's function or a fiber's.
bool is_start_code(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"__libc_start_call_main", "__libc_start_main", "__libc_start_main_impl", "start_thread",
       "libc_start_main_stage2", "__libc_init", "_dl_start_user", "__start_context",
       "__startcontext"});
  return std::ranges::find(kNames, name) != kNames.end();
}

bool is_c_library(const Binary& binary) {
  const std::string& name = binary.short_name();
  return name.starts_with("libc.so") || name.starts_with("libc-2") ||
         name.starts_with("libpthread");
}

}  // namespace

FrameLink ChainChecker::find_link(const Frame& frame) {
  const FunctionMap* map = function_map_of(*frame.binary);
  if (map == nullptr) return FrameLink::unknown;
  const FileOffset code{frame.code_offset()};
  const FrameLink link = map->link_at(code);
  if (link == FrameLink::record || link == FrameLink::signal || link == FrameLink::outermost)
    return link;
  // Few samples are in start code itself, and those are not worth a lookup for all others.
  const std::string_view name =
      frame.after_call || link == FrameLink::unknown ? plain_symbol_name(frame) : "";
  if (is_start_code(name)) return FrameLink::outermost;
  if (link != FrameLink::unknown) {
    // A stripped glibc has no names for its start code, but that never returns.
    const bool starts =
        frame.after_call && name.empty() && is_c_library(*frame.binary) && map->never_returns(code);
    return starts ? FrameLink::outermost : link;
  }
  if (!map->shows_links()) return link;
  if (name == "__restore_rt" || name == "__kernel_rt_sigreturn") return FrameLink::signal;
  if (name.ends_with("@plt")) return map->link_in_stubs();
  return frame.after_call && map->ranges().find(frame.offset) != SymbolIndex::none
             ? FrameLink::planted
             : link;
}

/// The frame pointer may have been some other value all along. A return address in code that keeps
/// frame pointers, or that starts a thread, shows that it was not.
bool ChainChecker::may_follow_gap(const Frame& frame) {
  const FrameLink link = link_of(frame);
  if (link == FrameLink::unknown)
    return !is_unmapped(*frame.binary) && frame.binary->identity().kind != BinaryKind::anonymous;
  return link == FrameLink::record || link == FrameLink::outermost || link == FrameLink::signal;
}

ChainChecker::Verdict ChainChecker::judge_doubtful(const Frame& frame) {
  const bool is_frameless = link_ == FrameLink::untouched || link_ == FrameLink::link_register;
  const bool skips = link_ == FrameLink::signal || (is_frameless && is_innermost_);
  // Where not even the last address is mapped, the recording lacks the mappings.
  const bool is_trusted =
      frame.in_link_register ||
      (link_ == FrameLink::unknown && (!is_unmapped(*frame.binary) || is_unmapped(*last_)));
  if (is_trusted || (skips && may_follow_gap(frame))) {
    is_innermost_ = false;
    accept(frame);
    return is_trusted ? Verdict::keep : Verdict::keep_after_gap;
  }
  const bool ends = link_ == FrameLink::outermost || link_ == FrameLink::planted ||
                    (link_ == FrameLink::unknown && frame.address == Address{});
  state_ = ends ? State::whole : State::cut;
  return Verdict::drop;
}

const Binary* ChainChecker::culprit(bool is_limited) const {
  if (state_ != State::walking) return state_ == State::cut ? last_ : nullptr;
  const bool leads_nowhere = link_ == FrameLink::untouched || link_ == FrameLink::link_register ||
                             link_ == FrameLink::clobbered || link_ == FrameLink::signal;
  return leads_nowhere && !is_limited ? last_ : nullptr;
}

}  // namespace reperf
