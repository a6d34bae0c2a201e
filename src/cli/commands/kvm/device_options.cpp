#include "cli/commands/kvm/device_options.h"

#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "reading/samples/sample_filter.h"
#include "symbols/guests/guest_files.h"

namespace reperf {
namespace {

GivenDevices read_given_devices(std::string_view text) {
  const std::string fix =
      "Save the map with: virsh qemu-monitor-command VM --hmp 'info mtree -f' > FILE";
  const GuestFile file = GuestFile::parse(text);
  GivenDevices given;
  if (!file.vm.empty()) given.vms.add(file.vm, VmChoice::Numbers::names_first);
  try {
    given.map = std::make_shared<DeviceMap>(DeviceMap::parse(read_text_file(file.path, fix)));
  } catch (const Malformed& cause) {
    throw Error(formatted("'{}' is no map of devices: {}", printable(file.path), cause.what()),
                fix);
  }
  return given;
}

}  // namespace

Option devices_option(std::vector<GivenDevices>& devices) {
  return valued("devices", "[VM=]FILE", "Name devices by this text of QEMU's 'info mtree -f'",
                [&devices](std::string_view text) {
                  GivenDevices given = read_given_devices(text);
                  const auto is_for_all = [](const GivenDevices& each) { return each.vms.empty(); };
                  if (is_for_all(given) && std::ranges::any_of(devices, is_for_all))
                    throw Error("two maps are for all VMs", "Write --devices VM=FILE for each.");
                  devices.push_back(std::move(given));
                });
}

void check_device_vms(const std::vector<GivenDevices>& devices, const Session& session) {
  for (const GivenDevices& given : devices) find_recorded_vms(given.vms, session);
}

}  // namespace reperf
