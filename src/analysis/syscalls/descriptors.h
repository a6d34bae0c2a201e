#pragma once

#include <absl/container/flat_hash_map.h>
#include <memory>
#include <span>
#include "analysis/syscalls/call_events.h"

namespace reperf {

// Which file a descriptor stands for, as far as that is certain. A path is known only from the open
// that made the descriptor, and is dropped wherever there is doubt: threads share their table, and
// a call takes effect at some unknown moment between its entry and its exit.

using SharedPath = std::shared_ptr<const CallPath>;

/// Whether a call can change what a descriptor stands for, so that a trace must see it.
bool changes_descriptors(const Syscall& call);

/// One thread's view of its table of descriptors.
class Descriptors {
 public:
  /// Knows nothing, and learns nothing: other threads may use its table unseen.
  Descriptors() = default;
  /// For a table whose users are all traced. It starts with no descriptor known.
  static Descriptors traced();

  /// Null if it is not known.
  [[nodiscard]] const CallPath* path_of(i32 descriptor) const;
  [[nodiscard]] bool knows_any() const { return table_ && !table_->slots.empty(); }

  /// These are for the calls that `changes_descriptors` accepts.
  void enter(const Syscall& call, const SyscallArguments& arguments, Timestamp time);
  /// `paths` are those of its arguments. A negative result is a failure.
  void leave(const Syscall& call, const SyscallArguments& arguments,
             std::span<const CallPath> paths, i64 result, Timestamp time);

  /// For a task that the thread's present call has made.
  [[nodiscard]] Descriptors for_child(bool shares_table) const;
  void exec();

 private:
  struct Slot {
    /// Null if it is closed or not known.
    SharedPath path;
    Timestamp changed{};
    bool survives_exec = false;
  };

  struct Table {
    absl::flat_hash_map<i32, Slot> slots;
    /// When a range was last closed.
    Timestamp swept{};
    /// io_uring can close descriptors with no system call.
    bool has_ring = false;
  };

  [[nodiscard]] SharedPath shared_path(u64 descriptor) const;
  [[nodiscard]] SharedPath opened_path(const Syscall& call, const SyscallArguments& arguments,
                                       std::span<const CallPath> paths) const;
  void close(u64 descriptor);
  void close_range(const SyscallArguments& arguments);
  void set_survival(u64 descriptor, bool survives_exec);
  void install(i64 descriptor, SharedPath path, bool survives_exec, Timestamp time);
  void unshare();

  std::shared_ptr<Table> table_;
  /// Of the present call: its entry, and the path of its first argument then.
  Timestamp entered_{};
  SharedPath source_;
};

}  // namespace reperf
