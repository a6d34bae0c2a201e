#include "analysis/guests/exit_labels.h"

#include "analysis/guests/interface_names.h"
#include "analysis/spans/sinks/span_sums.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "history/guests/guest_code.h"
#include "reading/session/session.h"

namespace reperf {
namespace {

/// The exits of the second stage of address translation, on Intel, AMD, arm64 and riscv.
constexpr std::string_view kTranslationExits =
    "EPT_VIOLATION EPT_MISCONFIG npf DABT_LOW LOAD_GUEST_PAGE_FAULT STORE_GUEST_PAGE_FAULT";

KvmKeyKind kind_of(const ExitLabeler& labeler, SpanKey key) {
  const auto known = labeler.kinds.find(key.namer);
  return known != labeler.kinds.end() ? known->second : KvmKeyKind::other;
}

/// Each VM's devices: the user's map for it, that of the recording, the user's for all, or the
/// fixed ones.
class DeviceFinder {
 public:
  DeviceFinder(const ExitLabeler& labeler, const Session& session)
      : labeler_(labeler), session_(session), fixed_(DeviceMap::fixed(labeler.machine)) {}

  const DeviceRegion* find(Pid monitor, Bus bus, u64 address) {
    const auto [entry, added] = maps_.try_emplace(monitor);
    if (added) entry->second = map_of(monitor);
    // The kernel has devices that the monitor does not list, such as the local APIC.
    const DeviceRegion* listed = entry->second ? entry->second->find(bus, address) : nullptr;
    const DeviceRegion* fixed = fixed_.find(bus, address);
    if (fixed != nullptr && fixed->name == "apic") return fixed;
    return listed != nullptr ? listed : fixed;
  }

 private:
  [[nodiscard]] std::shared_ptr<const DeviceMap> map_of(Pid monitor) const {
    std::shared_ptr<const DeviceMap> for_all;
    for (const auto& [vms, map] : labeler_.devices) {
      if (vms.empty()) {
        for_all = map;
      } else if (vms.matches(monitor, session_.guests(),
                             stand_in_name(session_.history(), monitor))) {
        return map;
      }
    }
    try {
      if (const auto kept = session_.guests().kept_file(monitor, kDeviceMapKind))
        return std::make_shared<DeviceMap>(DeviceMap::parse(*kept));
    } catch (const Malformed&) {
      // Its addresses then stay numbers.
    }
    return for_all;
  }

  const ExitLabeler& labeler_;
  const Session& session_;
  DeviceMap fixed_;
  std::map<Pid, std::shared_ptr<const DeviceMap>> maps_;
};

/// Stands for a device that has no name. Such a one has at least a page, or a few ports.
std::string unnamed_device(Bus bus, u64 address) {
  if (address == SpanSums::kOtherDetails) return "(other devices)";
  return bus == Bus::memory ? formatted("mmio {:#x}", address & ~u64{0xfff})
                            : formatted("port {:#x}", address & ~u64{7});
}

void name_device(const ExitLabeler& labeler, DeviceFinder& devices, const SpanSubject& subject,
                 SpanLabel& label) {
  const KvmKeyKind own_kind = kind_of(labeler, subject.key);
  const bool is_exit = own_kind == KvmKeyKind::reason;
  const SpanKey access = is_exit ? subject.detail : subject.key;
  const KvmKeyKind kind = kind_of(labeler, access);
  if (is_exit && labeler.sees_accesses && is_one_of(label.name, kTranslationExits))
    label.is_device_access = static_cast<bool>(access);
  if (kind == KvmKeyKind::memory || kind == KvmKeyKind::port) {
    const Bus bus = kind == KvmKeyKind::memory ? Bus::memory : Bus::ports;
    const DeviceRegion* region = devices.find(subject.pid, bus, access.value);
    if (region != nullptr && !is_exit)
      label.meaning =
          formatted("{}+{:#x}", region->name, access.value - region->first + region->offset);
    if (region != nullptr) label.device = region->name;
    if (region == nullptr && (is_exit || labeler.rows == KvmRows::device))
      label.device = unnamed_device(bus, access.value);
  }
  if (labeler.rows != KvmRows::device) return;
  const bool is_fault = label.is_device_access == false;
  label.is_device_access.reset();
  if (!label.device.empty()) {
    label.meaning = std::exchange(label.name, label.device);
  } else if (is_exit) {
    label.meaning = is_fault ? label.name : "";
    label.name = is_fault ? "(page fault)" : formatted("({})", label.name);
  }
}

/// An address without a name keeps a row of its own if it matters: an interrupt can come anywhere.
std::string name_of_code(const Frame& frame, u64 count, u64 total) {
  constexpr u64 kLeastShare = 100;
  if (frame.named()) return std::string(frame.name());
  if (count >= (total + kLeastShare - 1) / kLeastShare) return prefixed_hex(raw(frame.address));
  return frame.binary->identity().mode == CpuMode::guest_user ? "[guest user]" : "[guest kernel]";
}

void name_functions(const ExitLabeler& labeler, const Session& session,
                    std::span<const SpanSubject> subjects, std::span<SpanLabel> labels) {
  const auto has_address = [&](const SpanSubject& subject) {
    return kind_of(labeler, subject.detail) == KvmKeyKind::guest_code &&
           subject.detail.value != SpanSums::kOtherDetails;
  };
  std::map<Pid, std::map<Address, u64>> counts;
  for (const SpanSubject& subject : subjects) {
    if (has_address(subject)) counts[subject.pid][Address{subject.detail.value}] += subject.count;
  }
  std::map<std::pair<Pid, Address>, std::string> names;
  for (const auto& [monitor, own] : counts) {
    std::vector<Address> addresses;
    u64 total = 0;
    for (const auto& [address, count] : own) {
      addresses.push_back(address);
      total += count;
    }
    const std::vector<Frame> frames = name_guest_code(session.binaries(), monitor, addresses);
    for (size_t index = 0; index < frames.size(); ++index)
      names[{monitor, addresses[index]}] =
          name_of_code(frames[index], own.at(addresses[index]), total);
  }
  for (size_t index = 0; index < subjects.size(); ++index) {
    const SpanSubject& subject = subjects[index];
    SpanLabel& label = labels[index];
    if (label.name == kPauseName) continue;
    if (label.meaning.empty()) label.meaning = label.name;
    label.name =
        has_address(subject) ? names[{subject.pid, Address{subject.detail.value}}] : "(others)";
  }
}

}  // namespace

void ExitLabeler::operator()(const Session& session, std::span<const SpanSubject> subjects,
                             std::span<SpanLabel> labels) const {
  DeviceFinder finder(*this, session);
  for (size_t index = 0; index < subjects.size(); ++index) {
    const SpanSubject& subject = subjects[index];
    if (kind_of(*this, subject.key) == KvmKeyKind::msr)
      labels[index].meaning = msr_name(subject.key.value);
    name_device(*this, finder, subject, labels[index]);
  }
  if (rows == KvmRows::guest_function) name_functions(*this, session, subjects, labels);
}

}  // namespace reperf
