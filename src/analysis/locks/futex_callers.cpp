#include "analysis/locks/futex_callers.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/functions.h"
#include "symbols/tables/dwarf/source_map.h"
#include "symbols/tables/frames/unwind_table.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {
namespace {

/// "__GI___pthread_once@@GLIBC_2.34" becomes "pthread_once".
std::string_view plain_libc_name(std::string_view name) {
  name = name.substr(0, name.find('@'));
  strip_start(name, "__GI_");
  return name.substr(std::min(name.size(), name.find_first_not_of('_')));
}

std::optional<LockType> type_of_libc_function(std::string_view name) {
  using enum LockType;
  constexpr auto kPrefixes =
      std::to_array<std::pair<std::string_view, LockType>>({{"pthread_mutex_", mutex},
                                                            {"mtx_lock", mutex},
                                                            {"mtx_timedlock", mutex},
                                                            {"mtx_unlock", mutex},
                                                            {"pthread_cond_", condition},
                                                            {"condvar_", condition},
                                                            {"private_cond_signal", condition},
                                                            {"cnd_wait", condition},
                                                            {"cnd_timedwait", condition},
                                                            {"pthread_rwlock_", rwlock},
                                                            {"new_sem_", semaphore},
                                                            {"sem_wait", semaphore},
                                                            {"sem_timedwait", semaphore},
                                                            {"sem_clockwait", semaphore},
                                                            {"sem_post", semaphore},
                                                            {"pthread_barrier_", barrier},
                                                            {"pthread_join", join},
                                                            {"pthread_clockjoin", join},
                                                            {"pthread_timedjoin", join},
                                                            {"thrd_join", join},
                                                            {"pthread_once", once},
                                                            {"lll_lock_wait_private", libc_lock},
                                                            {"lll_lock_wake_private", libc_lock},
                                                            {"lockfile", libc_lock}});
  const std::string_view plain = plain_libc_name(name);
  for (const auto& [prefix, type] : kPrefixes) {
    if (plain.starts_with(prefix)) return type;
  }
  return std::nullopt;
}

bool is_glibc_file(const Binary& binary) {
  constexpr auto kFiles =
      std::to_array<std::string_view>({"libc.so.6", "libc-2.", "libpthread.so.0", "libpthread-2."});
  return starts_with_any(binary.short_name(), kFiles);
}

/// In a static program, only its name shows that a function is one of glibc's ways to a futex.
bool is_glibc_futex_helper(std::string_view name) {
  constexpr auto kHelpers = std::to_array<std::string_view>(
      {"__futex_abstimed_wait", "__GI___futex_abstimed_wait", "__futex_lock_pi", "__lll_",
       "__GI___lll_", "__internal_syscall_cancel", "__syscall_cancel"});
  return starts_with_any(name, kHelpers);
}

bool is_libc_frame(const LockFrame& frame) {
  constexpr auto kOtherFiles =
      std::to_array<std::string_view>({"ld-musl-", "libc.so", "libc.musl-"});
  constexpr auto kMuslHelpers = std::to_array<std::string_view>(
      {"__timedwait", "__wait", "__syscall_cp", "__cp_", "__futex4_cp"});
  return frame.binary != nullptr &&
         (is_glibc_file(*frame.binary) ||
          starts_with_any(frame.binary->short_name(), kOtherFiles) || frame.name == "syscall" ||
          is_glibc_futex_helper(frame.name) || starts_with_any(frame.name, kMuslHelpers) ||
          type_of_libc_function(frame.name));
}

/// The function that the instruction before a return address calls directly; empty if it is no such
/// call. This finds an entry that has left the stack by a tail call, as pthread_join does.
std::string_view called_function(const LockFrame& frame) {
  constexpr char kX86Call = static_cast<char>(0xe8);
  constexpr u32 kArm64Call = 0x25;
  const UnwindTable* file = frame.binary != nullptr ? frame.binary->unwind_table() : nullptr;
  const SymbolTable* symbols = file != nullptr ? frame.binary->symbols().table.get() : nullptr;
  if (symbols == nullptr) return {};
  // An unwound caller's address lies in the call's last byte.
  const FileOffset after{frame.offset + (frame.after_call ? 0 : 1)};
  const std::string code = file->code(FileOffset{raw(after) - 5}, 5);
  const auto address = file->address_of(after);
  if (code.size() != 5 || !address) return {};
  const auto word = load<u32>(&code[1], ByteOrder::little);
  const auto function_at = [&](i64 distance) {
    const auto target = file->offset_of(*address + static_cast<u64>(distance));
    const SymbolIndex symbol = target ? symbols->find(raw(*target)) : SymbolIndex::none;
    return symbol != SymbolIndex::none && (*symbols)[symbol].start == raw(*target)
               ? symbols->name(symbol)
               : std::string_view();
  };
  // Another architecture's bytes would also have to lead to the very start of a function.
  std::string_view name =
      code[0] == kX86Call ? function_at(static_cast<i32>(word)) : std::string_view();
  if (name.empty() && word >> 26 == kArm64Call)
    name = function_at(i64{static_cast<i32>(word << 6) >> 4} - 4);
  return name.substr(0, name.find('@'));
}

/// Whether a function belongs to a language's own wrappers of locks, and so is nobody's call site.
bool wraps_locks(std::string_view name) {
  constexpr auto kWrappers = std::to_array<std::string_view>(
      {"std::", "__gthread_", "__glibcxx_", "__cxa_guard",
       "core::", "<std::", "<alloc::", "parking_lot", "lock_api::", "runtime.", "sync.", "["});
  return starts_with_any(name, kWrappers);
}

std::string frame_or_file(const LockFrame& frame) {
  if (frame.binary == nullptr) return std::string(frame.name);
  if (!frame.name.empty()) return std::string(frame.name.substr(0, frame.name.find('@')));
  return formatted("{}+{:#x}", frame.binary->short_name(),
                   frame.offset + (frame.after_call ? 0 : 1));
}

std::span<const SourceFrame> sources_of_lock_frame(const LockFrame& frame) {
  const SourceMap* map = frame.binary != nullptr && !is_glibc_file(*frame.binary)
                             ? frame.binary->source_map()
                             : nullptr;
  return map != nullptr ? map->frames_at(FileOffset{frame.offset - (frame.after_call ? 1 : 0)})
                        : std::span<const SourceFrame>();
}

}  // namespace

FutexCaller classify_futex_caller(const LockChain& chain, FutexOperation operation, u32 value) {
  constexpr u32 kLockedWithWaiters = 2;
  const std::vector<LockFrame>& frames = chain.frames;
  FutexCaller caller;
  caller.lacks_callers =
      std::ranges::all_of(
          frames,
          [](const LockFrame& frame) { return frame.binary == nullptr || is_libc_frame(frame); }) &&
      (frames.empty() || frames.back().binary == nullptr);
  std::optional<LockType> type;
  for (; caller.own_frames < frames.size() && is_libc_frame(frames[caller.own_frames]);
       ++caller.own_frames) {
    const LockFrame& frame = frames[caller.own_frames];
    caller.is_glibc =
        caller.is_glibc || is_glibc_file(*frame.binary) || is_glibc_futex_helper(frame.name);
    if (!type) type = type_of_libc_function(frame.name);
    if (!frame.name.empty()) caller.entry = frame.name.substr(0, frame.name.find('@'));
    // Whoever makes the system call by number has a lock of their own design.
    if (frame.name == "syscall") {
      ++caller.own_frames;
      if (operation.is_of_pi_lock()) caller.type = LockType::pi_mutex;
      return caller;
    }
  }
  if (caller.own_frames > 0 && caller.own_frames < frames.size()) {
    const std::string_view called = called_function(frames[caller.own_frames]);
    if (const auto called_type = type_of_libc_function(called)) {
      caller.entry = called;
      if (!type) type = called_type;
    }
  }
  // glibc's pthread_cond_wait takes the mutex back through a function that may have no symbol.
  if (type == LockType::condition && caller.is_glibc && operation.is_plain_wait() &&
      value == kLockedWithWaiters && plain_libc_name(caller.entry).ends_with("wait"))
    type = LockType::mutex;
  if (operation.is_of_pi_lock()) type = LockType::pi_mutex;
  caller.type = type.value_or(LockType::futex);
  caller.is_cut_short = !type && (caller.own_frames > 0 || frames.empty());
  return caller;
}

UserStackText user_stack_text(const LockChain& chain, const FutexCaller& caller) {
  if (caller.lacks_callers) return {{"[callers unknown]"}};
  UserStackText text;
  if (!caller.entry.empty()) {
    const bool is_known = type_of_libc_function(caller.entry).has_value();
    text.frames.emplace_back(is_known ? plain_libc_name(caller.entry) : caller.entry);
  } else if (caller.own_frames > 0) {
    text.frames.push_back(frame_or_file(chain.frames[caller.own_frames - 1]));
  }
  const size_t entry_frames = text.frames.size();
  // What lies beyond the C library's next frame only started the thread.
  bool seeks_call_site = true;
  const auto add = [&](const std::string& function, const SourceFrame& source, u32 offset) {
    const bool is_call_site = seeks_call_site && !wraps_locks(function) &&
                              source.file.find("/include/c++/") == std::string_view::npos &&
                              !source.file.starts_with("/rustc/");
    if (!is_call_site) return text.frames.push_back(function);
    text.call_site = source.line != 0
                         ? formatted("{} ({}:{})", function, base_name(source.file), source.line)
                     : offset != 0 ? formatted("{}+{:#x}", function, offset)
                                   : function;
    text.frames.push_back(text.call_site);
    seeks_call_site = false;
  };
  for (const LockFrame& frame : std::span(chain.frames).subspan(caller.own_frames)) {
    const u32 offset = frame.name.empty() ? 0 : frame.symbol_offset + (frame.after_call ? 0 : 1);
    if (is_libc_frame(frame)) seeks_call_site = false;
    const auto sources = sources_of_lock_frame(frame);
    if (sources.empty()) add(frame_or_file(frame), {}, offset);
    for (const SourceFrame& source : sources)
      add(source.function.empty() ? frame_or_file(frame) : std::string(source.function), source,
          offset);
  }
  if (text.call_site.empty() && !text.frames.empty())
    text.call_site = text.frames[std::min(entry_frames, text.frames.size() - 1)];
  return text;
}

}  // namespace reperf
