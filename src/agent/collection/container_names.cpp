#include "agent/collection/container_names.h"

#include "base/file.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

/// What stands before `end` in the name of one of a directory's entries.
std::string entry_ending_in(const std::string& directory, const std::string& end) {
  for (const std::string& name : list_directory(directory)) {
    if (name.ends_with(end)) return name.substr(0, name.size() - end.size());
  }
  return {};
}

/// The rest of the JSON string that `opening` ends in. The runtimes write their files without
/// spaces, and allow no character in a name that would need an escape.
std::string_view json_text_after(std::string_view json, std::string_view opening) {
  const size_t at = json.find(opening);
  if (at == std::string_view::npos) return {};
  json.remove_prefix(at + opening.size());
  return take_until(json, '"');
}

/// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log.
std::string name_in_kubernetes(const std::string& id) {
  const std::string link = entry_ending_in("/var/log/containers", formatted("-{}.log", id));
  return link.substr(link.rfind('_') + 1);
}

std::string name_in_docker(const std::string& id) {
  const std::string json =
      read_file(formatted("/var/lib/docker/containers/{}/config.v2.json", id)).value_or("");
  // The user's labels, which may have any key, come earlier.
  const size_t own_part = std::min(json.rfind(R"("LogPath":)"), json.size());
  return std::string(json_text_after(std::string_view(json).substr(own_part), R"("Name":"/)"));
}

std::string name_in_podman(const std::string& id) {
  const std::string json =
      read_file("/var/lib/containers/storage/overlay-containers/containers.json").value_or("");
  return std::string(json_text_after(json, formatted(R"("id":"{}","names":[")", id)));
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
