#include "agent/labels/container_names.h"

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/vendor/json_tree.h"

namespace reperf {
namespace {

/// What stands before `end` in the name of one of a directory's entries.
std::string entry_ending_in(const std::string& directory, const std::string& end) {
  for (const std::string& name : list_directory(directory)) {
    if (name.ends_with(end)) return name.substr(0, name.size() - end.size());
  }
  return {};
}

/// Empty if the file is missing, or is just being rewritten.
JsonTree read_runtime_file(const std::string& path) {
  try {
    return parse_json(read_file(path).value_or("{}"));
  } catch (const Error&) {
    return {};
  }
}

/// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log.
std::string name_in_kubernetes(const std::string& id) {
  const std::string link = entry_ending_in("/var/log/containers", formatted("-{}.log", id));
  return link.substr(link.rfind('_') + 1);
}

std::string name_in_docker(const std::string& id) {
  const JsonTree container =
      read_runtime_file(formatted("/var/lib/docker/containers/{}/config.v2.json", id));
  // Docker puts a slash in front.
  return std::string(base_name(container["Name"].text));
}

std::string name_in_podman(const std::string& id) {
  const JsonTree containers =
      read_runtime_file("/var/lib/containers/storage/overlay-containers/containers.json");
  for (const JsonTree& container : containers.children) {
    const std::vector<JsonTree>& names = container["names"].children;
    if (container["id"].text == id && !names.empty()) return names[0].text;
  }
  return {};
}

}  // namespace

void name_container_and_pod(CgroupOwners& owners) {
  if (const std::string& id = owners.container_id; !id.empty()) {
    std::string name = owners.pod.empty() ? name_in_docker(id) : name_in_kubernetes(id);
    if (name.empty() && owners.pod.empty()) name = name_in_podman(id);
    if (!name.empty()) owners.container = printable(name);
  }
  if (owners.pod.empty()) return;
  // The kubelet's folders are NAMESPACE_NAME_UID.
  std::string pod = entry_ending_in("/var/log/pods", '_' + owners.pod);
  if (const size_t gap = pod.find('_'); gap != std::string::npos)
    owners.pod = printable(pod.replace(gap, 1, "/"));
}

}  // namespace reperf
