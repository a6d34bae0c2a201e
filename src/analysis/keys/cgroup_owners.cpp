#include "analysis/keys/cgroup_owners.h"

#include <algorithm>

#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kLowerHexDigits = "0123456789abcdef";

bool is_systemd_unit(std::string_view part) {
  const size_t dot = part.rfind('.');
  return dot != std::string_view::npos &&
         is_one_of(part.substr(dot + 1), "service scope socket mount swap");
}

/// ID under the cgroupfs drivers of Docker and containerd, RUNTIME-ID under those of CRI-O and
/// Podman, RUNTIME-ID.scope under systemd's, and SLICE:RUNTIME:ID if the two drivers are mixed.
std::string_view container_id_in(std::string_view part) {
  constexpr size_t kDigits = 64;
  // That is the runtime's monitor, which runs beside the container.
  if (part.find("-conmon-") != std::string_view::npos) return {};
  strip_end(part, ".scope");
  part.remove_prefix(part.find_last_of("-:") + 1);
  return part.size() == kDigits && part.find_first_not_of(kLowerHexDigits) == std::string_view::npos
             ? part
             : std::string_view();
}

/// podUID, or kubepods[-CLASS]-podUID.slice, in which underscores stand for the UID's hyphens.
std::string pod_uid_in(std::string_view part) {
  // A static pod has a digest without hyphens for its UID.
  constexpr size_t kShortestUid = 32;
  part = take_until(part, ':');
  if (strip_end(part, ".slice")) part.remove_prefix(part.rfind('-') + 1);
  if (!strip_start(part, "pod") || part.size() < kShortestUid) return {};
  std::string uid(part);
  std::ranges::replace(uid, '_', '-');
  return uid.find_first_not_of(std::string(kLowerHexDigits) + '-') == std::string::npos ? uid : "";
}

std::string with_plain_hyphens(std::string_view unit_name) {
  constexpr std::string_view kEscaped = "\\x2d";
  std::string name(unit_name);
  for (size_t at = 0; (at = name.find(kEscaped, at)) != std::string::npos;)
    name.replace(at, kEscaped.size(), "-");
  return name;
}

/// For LXC, and for the machines of systemd that are no VMs.
std::string container_name_in(std::string_view parent, std::string_view part) {
  if (is_one_of(parent, "lxc lxc.payload") || strip_start(part, "lxc.payload."))
    return std::string(part);
  if (strip_start(part, "systemd-nspawn@") && strip_end(part, ".service"))
    return with_plain_hyphens(part);
  if (parent != "machine.slice" || !strip_start(part, "machine-") || !strip_end(part, ".scope"))
    return {};
  // libvirt's machines are DRIVER-NUMBER-NAME.
  const std::string machine = with_plain_hyphens(part);
  std::string_view name = machine;
  if (name.starts_with("qemu-")) return {};
  if (strip_start(name, "lxc-")) take_until(name, '-');
  return std::string(name);
}

}  // namespace

CgroupOwners owners_of_cgroup(std::string_view path) {
  constexpr size_t kShownDigits = 12;
  CgroupOwners owners;
  std::string_view parent;
  for (const std::string_view part : split(path, "/")) {
    if (is_systemd_unit(part) && (owners.unit.empty() || owners.unit.starts_with("user@"))) {
      // systemd guards names that could be those of a cgroup's files with an underscore.
      owners.unit = part.substr(part.starts_with('_') ? 1 : 0);
    }
    if (std::string uid = pod_uid_in(part); !uid.empty()) owners.pod = std::move(uid);
    if (const std::string_view id = container_id_in(part); !id.empty()) {
      owners.container = id.substr(0, kShownDigits);
      owners.container_id = id;
    } else if (std::string name = container_name_in(parent, part); !name.empty()) {
      owners.container = std::move(name);
      owners.container_id.clear();
    }
    parent = part;
  }
  return owners;
}

}  // namespace reperf
