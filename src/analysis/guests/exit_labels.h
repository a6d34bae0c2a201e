#pragma once

#include <map>
#include <memory>

#include "analysis/guests/device_map.h"
#include "analysis/spans/span_rules.h"
#include "history/guests/vm_choice.h"

namespace reperf {

/// What a table's rows are.
enum class KvmRows : u8 {
  /// Reasons, addresses, registers or calls, as the event has it.
  keys,
  device,
  guest_function,
};

/// A device map that the user gave.
struct GivenDevices {
  /// Empty for all VMs that have no other.
  VmChoice vms;
  std::shared_ptr<const DeviceMap> map;
};

/// What the values of a namer's keys are.
enum class KvmKeyKind : u8 { other, reason, memory, port, some_device, msr, guest_code };

/// The SpanLabeler of KVM's rules: it names devices, registers and guests' functions.
struct ExitLabeler {
  KvmRows rows = KvmRows::keys;
  GuestMachine machine = GuestMachine::other;
  /// By namer.
  std::map<u8, KvmKeyKind> kinds;
  /// An exit that has no device as its detail is known to have accessed none.
  bool sees_accesses = false;
  std::vector<GivenDevices> devices;

  void operator()(const Session& session, std::span<const SpanSubject> subjects,
                  std::span<SpanLabel> labels) const;
};

}  // namespace reperf
