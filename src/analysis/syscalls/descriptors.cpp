#include "analysis/syscalls/descriptors.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <algorithm>

namespace reperf {
namespace {

// The constants of the system headers that are used here are the same in every ABI that we name.

/// Bounds the copy that each fork makes. Higher descriptors get no paths.
constexpr u32 kMostDescriptors = 1 << 12;
constexpr size_t kLongestJoinedPath = 4096;
constexpr u32 kUnsharesRange = 2;
/// O_TMPFILE, whose path is only the directory of a file with no name.
constexpr u32 kUnnamedFile = 0x400000;

}  // namespace

bool changes_descriptors(const Syscall& call) {
  using enum SyscallRole;
  switch (call.role) {
    case open:
    case close:
    case close_range:
    case dup:
    case dup2:
    case fcntl:
    case ioctl:
    case unshare:
    case io_uring:
    case clone:
    case exec: return true;
    default: return false;
  }
}

Descriptors Descriptors::traced() {
  Descriptors descriptors;
  descriptors.table_ = std::make_shared<Table>();
  return descriptors;
}

const CallPath* Descriptors::path_of(i32 descriptor) const {
  if (!table_) return nullptr;
  const auto found = table_->slots.find(descriptor);
  return found != table_->slots.end() ? found->second.path.get() : nullptr;
}

SharedPath Descriptors::shared_path(u64 descriptor) const {
  const auto found = table_->slots.find(static_cast<i32>(descriptor));
  return found != table_->slots.end() ? found->second.path : nullptr;
}

void Descriptors::enter(const Syscall& call, const SyscallArguments& arguments, Timestamp time) {
  if (!table_) return;
  entered_ = time;
  source_ = shared_path(arguments[0]);
  const auto command = static_cast<u32>(arguments[1]);
  // What a call takes away goes at once: another thread may get the number before this one returns.
  if (call.role == SyscallRole::close) close(arguments[0]);
  if (call.role == SyscallRole::dup2 && static_cast<u32>(arguments[0]) != command) close(command);
  if (call.role == SyscallRole::close_range) close_range(arguments);
  if (call.role == SyscallRole::fcntl && command == F_SETFD && (arguments[2] & FD_CLOEXEC) != 0)
    set_survival(arguments[0], false);
  if (call.role == SyscallRole::ioctl && command == FIOCLEX) set_survival(arguments[0], false);
  if (call.role == SyscallRole::io_uring) *table_ = {.has_ring = true};
}

void Descriptors::leave(const Syscall& call, const SyscallArguments& arguments,
                        std::span<const CallPath> paths, i64 result, Timestamp time) {
  if (!table_ || result < 0) return;
  const auto command = static_cast<u32>(arguments[1]);
  // Another thread may have replaced the first argument meanwhile.
  if (source_ != shared_path(arguments[0])) source_ = nullptr;
  switch (call.role) {
    case SyscallRole::open: {
      // The flags of openat2 lie in memory, and creat has none.
      const size_t at = call.find(ValueKind::path) + 1;
      const u64 flags = call.name == "creat"     ? 0
                        : call.name == "openat2" ? O_CLOEXEC
                                                 : arguments[at];
      return install(result,
                     (flags & kUnnamedFile) != 0 ? nullptr : opened_path(call, arguments, paths),
                     (flags & O_CLOEXEC) == 0, time);
    }
    case SyscallRole::dup: return install(result, source_, true, time);
    case SyscallRole::dup2:
      if (static_cast<u32>(arguments[0]) == command) return;
      return install(result, source_,
                     call.parameters.size() == 2 || (arguments[2] & O_CLOEXEC) == 0, time);
    case SyscallRole::fcntl:
      if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        install(result, source_, command == F_DUPFD, time);
      if (command == F_SETFD && (arguments[2] & FD_CLOEXEC) == 0) set_survival(arguments[0], true);
      return;
    case SyscallRole::unshare:
      if ((arguments[0] & CLONE_FILES) != 0) unshare();
      return;
    case SyscallRole::close_range:
      if ((arguments[2] & kUnsharesRange) != 0) unshare();
      return;
    default: return;
  }
}

SharedPath Descriptors::opened_path(const Syscall& call, const SyscallArguments& arguments,
                                    std::span<const CallPath> paths) const {
  if (paths.empty() || paths[0].text.empty()) return nullptr;
  CallPath path = paths[0];
  if (call.takes(ValueKind::directory) && static_cast<i32>(arguments[0]) != AT_FDCWD &&
      path.text[0] != '/') {
    if (!source_ || source_->is_cut || source_->text.size() > kLongestJoinedPath)
      return source_ && source_->is_cut ? source_ : nullptr;
    path.text.insert(0, source_->text.ends_with('/') ? source_->text : source_->text + '/');
  }
  return std::make_shared<const CallPath>(std::move(path));
}

void Descriptors::close(u64 descriptor) {
  if (static_cast<u32>(descriptor) < kMostDescriptors)
    table_->slots[static_cast<i32>(descriptor)] = {.changed = entered_};
}

/// Descriptors that it only marks as close-on-exec go too, which errs on the safe side.
void Descriptors::close_range(const SyscallArguments& arguments) {
  table_->swept = entered_;
  for (auto& [descriptor, slot] : table_->slots) {
    const auto number = static_cast<u32>(descriptor);
    if (number >= static_cast<u32>(arguments[0]) && number <= static_cast<u32>(arguments[1]))
      slot = {.changed = entered_};
  }
}

void Descriptors::set_survival(u64 descriptor, bool survives_exec) {
  const auto found = table_->slots.find(static_cast<i32>(descriptor));
  if (found != table_->slots.end()) found->second.survives_exec = survives_exec;
}

void Descriptors::install(i64 descriptor, SharedPath path, bool survives_exec, Timestamp time) {
  if (descriptor >= i64{kMostDescriptors} || table_->has_ring) return;
  Slot& slot = table_->slots[static_cast<i32>(descriptor)];
  // Another thread has closed this number during the call, perhaps after the call had filled it.
  const bool raced = slot.changed > entered_ || table_->swept > entered_;
  slot = {raced ? nullptr : std::move(path), time, survives_exec};
}

void Descriptors::unshare() {
  if (table_.use_count() > 1) table_ = for_child(false).table_;
}

Descriptors Descriptors::for_child(bool shares_table) const {
  Descriptors child = shares_table ? *this : traced();
  if (shares_table || !table_) return child;
  child.table_->has_ring = table_->has_ring;
  // The kernel made its copy at some time since the entry.
  for (const auto& [descriptor, slot] : table_->slots) {
    if (slot.path && slot.changed <= entered_) child.table_->slots.emplace(descriptor, slot);
  }
  return child;
}

void Descriptors::exec() {
  *this = for_child(false);
  table_->has_ring = false;
  for (auto& [descriptor, slot] : table_->slots) {
    if (!slot.survives_exec) slot.path = nullptr;
  }
}

}  // namespace reperf
