#include "analysis/guests/device_map.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/bytes.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// "START-END (prio 0, i/o): NAME @OFFSET KVM". A name may have spaces.
std::optional<DeviceRegion> parse_region(std::string_view line) {
  const auto first = parse_integer<u64>(take_until(line, '-'), 16);
  const auto last = parse_integer<u64>(take_until(line, ' '), 16);
  const size_t name_start = line.find("): ");
  if (!first || !last || *last < *first || name_start == std::string_view::npos)
    return std::nullopt;
  line.remove_prefix(name_start + 3);
  for (const std::string_view accelerator : {" KVM", " kvm"}) strip_end(line, accelerator);
  for (const std::string_view remark : {" owner:{", " parent:{", " orphan"})
    line = line.substr(0, line.find(remark));
  DeviceRegion region{*first, *last};
  if (const size_t mark = line.rfind(" @"); mark != std::string_view::npos) {
    if (const auto offset = parse_integer<u64>(line.substr(mark + 2), 16)) {
      region.offset = *offset;
      line = line.substr(0, mark);
    }
  }
  region.name = printable(trim(line));
  return region;
}

}  // namespace

DeviceMap DeviceMap::fixed(GuestMachine machine) {
  DeviceMap map;
  auto& [memory, ports] = map.regions_;
  if (machine == GuestMachine::pc) {
    memory = {{0xa0000, 0xbffff, "vga-lowmem"}, {0xfec00000, 0xfec00fff, "ioapic"},
              {0xfed00000, 0xfed003ff, "hpet"}, {0xfed1c000, 0xfed1ffff, "lpc-rcrb-mmio"},
              {0xfed40000, 0xfed44fff, "tpm"},  {0xfed90000, 0xfed90fff, "iommu"},
              {0xfee00000, 0xfee00fff, "apic"}};
    ports = {{0x0, 0xf, "dma"},
             {0x20, 0x21, "pic"},
             {0x40, 0x43, "pit"},
             {0x60, 0x60, "i8042-data"},
             {0x61, 0x61, "pcspk"},
             {0x64, 0x64, "i8042-cmd"},
             {0x70, 0x71, "rtc"},
             {0x7e, 0x7f, "kvmvapic"},
             {0x80, 0x80, "ioport80"},
             {0x81, 0x8f, "dma-page"},
             {0x92, 0x92, "port92"},
             {0xa0, 0xa1, "pic"},
             {0xb2, 0xb3, "apm-io"},
             {0xc0, 0xdf, "dma"},
             {0x170, 0x177, "ide"},
             {0x1ce, 0x1d1, "vbe"},
             {0x1f0, 0x1f7, "ide"},
             {0x2e8, 0x2ef, "serial"},
             {0x2f8, 0x2ff, "serial"},
             {0x376, 0x376, "ide"},
             {0x378, 0x37f, "parallel"},
             {0x3b0, 0x3df, "vga"},
             {0x3e8, 0x3ef, "serial"},
             {0x3f0, 0x3f5, "fdc"},
             {0x3f6, 0x3f6, "ide"},
             {0x3f7, 0x3f7, "fdc", 7},
             {0x3f8, 0x3ff, "serial"},
             {0x402, 0x402, "debugcon"},
             {0x4d0, 0x4d1, "elcr"},
             {0x505, 0x505, "pvpanic"},
             {0x510, 0x511, "fwcfg"},
             {0x514, 0x51b, "fwcfg.dma"},
             {0x600, 0x603, "acpi-evt"},
             {0x604, 0x605, "acpi-cnt"},
             {0x608, 0x60b, "acpi-tmr"},
             {0xcf8, 0xcf8, "pci-conf-idx"},
             {0xcf9, 0xcf9, "reset-control"},
             {0xcfa, 0xcfb, "pci-conf-idx", 2},
             {0xcfc, 0xcff, "pci-conf-data"},
             {0x5658, 0x5658, "vmport"}};
  } else if (machine == GuestMachine::arm_virt) {
    memory = {{0x08000000, 0x0800ffff, "gic-dist"},
              {0x08010000, 0x0801ffff, "gic-cpu"},
              {0x08020000, 0x08020fff, "gicv2m"},
              {0x08080000, 0x0809ffff, "gic-its"},
              {0x080a0000, 0x08ffffff, "gic-redist"},
              {0x09000000, 0x09000fff, "pl011"},
              {0x09010000, 0x09010fff, "pl031"},
              {0x09020000, 0x09020017, "fwcfg"},
              {0x09030000, 0x09030fff, "pl061"},
              {0x09050000, 0x0906ffff, "smmuv3"},
              {0x09080000, 0x09080003, "acpi-ged"},
              {0x0a000000, 0x0a003fff, "virtio-mmio"},
              {0x3eff0000, 0x3effffff, "pcie-ports"},
              {0x3f000000, 0x3fffffff, "pcie-mmcfg-mmio"},
              {0x4010000000, 0x401fffffff, "pcie-mmcfg-mmio"}};
  }
  return map;
}

DeviceMap DeviceMap::parse(std::string_view text) {
  std::string unquoted;
  if (trim(text).starts_with('{')) {
    text = unquoted =
        absl::StrReplaceAll(abseil_view(text), {{"\\r", ""}, {"\\n", "\n"}, {"\\\"", "\""}});
  }
  DeviceMap map;
  std::vector<DeviceRegion>* current = nullptr;
  std::string_view root;
  for (std::string_view line : split(text, "\r\n")) {
    line = trim(line);
    if (line.find("FlatView #") != std::string_view::npos) {
      current = nullptr;
    } else if (line.starts_with("AS \"memory\"") || line.starts_with("AS \"I/O\"")) {
      current = &map.regions_[raw(line[4] == 'm' ? Bus::memory : Bus::ports)];
      // Of two answers in one file, the later holds.
      current->clear();
    } else if (constexpr std::string_view kRoot = "Root memory region: "; line.starts_with(kRoot)) {
      root = line.substr(kRoot.size());
    } else if (auto region = current != nullptr ? parse_region(line) : std::nullopt) {
      // The root itself fills the gaps between the ports.
      if (region->name != root) current->push_back(std::move(*region));
    }
  }
  if (map.regions_[raw(Bus::memory)].empty()) {
    throw Malformed(text.find("address-space:") != std::string_view::npos
                        ? "it is the tree that 'info mtree' prints without -f"
                        : "it has no flat view of the address space \"memory\"");
  }
  for (auto& regions : map.regions_) std::ranges::stable_sort(regions, {}, &DeviceRegion::first);
  map.tell_twins_apart();
  return map;
}

/// Two disks have regions of the same names. Devices with ports rightly have several ranges.
void DeviceMap::tell_twins_apart() {
  std::map<std::string, std::set<u64>> starts;
  std::vector<DeviceRegion>& memory = regions_[raw(Bus::memory)];
  for (const DeviceRegion& region : memory)
    starts[region.name].insert(region.first - region.offset);
  for (DeviceRegion& region : memory) {
    if (starts[region.name].size() > 1)
      region.name += formatted("@{:#x}", region.first - region.offset);
  }
}

const DeviceRegion* DeviceMap::find(Bus bus, u64 address) const {
  const std::vector<DeviceRegion>& regions = regions_[raw(bus)];
  const auto after = std::ranges::upper_bound(regions, address, {}, &DeviceRegion::first);
  return after != regions.begin() && address <= after[-1].last ? &after[-1] : nullptr;
}

}  // namespace reperf
