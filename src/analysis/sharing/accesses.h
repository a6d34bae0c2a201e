#pragma once

#include "analysis/profile/stacks/stack_ledger.h"
#include "analysis/sharing/access_counts.h"

namespace reperf {

/// A byte of memory, whichever process reaches it at whichever address.
struct MemoryPlace {
  enum class Space : u8 { kernel, process, shared_mapping };

  Space space = Space::kernel;
  /// The process, or the BinaryId of what is mapped.
  u32 owner = 0;
  /// The address, or the offset in what is mapped.
  u64 position = 0;

  auto operator<=>(const MemoryPlace&) const = default;
};

/// Samples of one instruction that met the same fate at one address.
struct Access {
  MemoryPlace place;
  Task task;
  Cpu cpu = Cpu::any;
  /// Both are 0 if they are not known.
  u64 physical_address = 0;
  u64 source = 0;
  Frame code;
  /// The variable, if it has a name.
  Frame data;
  HeldStack stack;
  u64 samples = 0;
  u64 cycles = 0;

  void count_into(AccessCounts& counts) const;
  [[nodiscard]] AccessCounts counts() const {
    AccessCounts own;
    count_into(own);
    return own;
  }
};

/// Reads a session's loads and stores, and orders them by place. With a ledger, it holds their call
/// chains there. Throws if the recording has no data sources.
std::vector<Access> read_accesses(Session& session, const ProfileOptions& options,
                                  StackLedger* ledger);

}  // namespace reperf
