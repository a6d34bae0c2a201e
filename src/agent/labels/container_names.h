#pragma once

#include "analysis/keys/cgroup_owners.h"

namespace reperf {

/// Puts names in place of ids where this host's files tell them: NAMESPACE/NAME for a pod, and a
/// container's name in Kubernetes, Docker or Podman. No runtime is asked.
void name_container_and_pod(CgroupOwners& owners);

}  // namespace reperf
